# shellcheck shell=sh disable=SC3067,SC2317,SC2329
# FUNCTION FOLDER NAME: looks after the private folder that holds copies of the user's skills.
folder=$2 copy=$2/$3

is_ours() { [ -d "$folder" ] && [ ! -L "$folder" ] && [ -O "$folder" ]; }

has_copy() { is_ours && [ -d "$copy" ]; }

# Reads a tar archive. The copy appears only when it is whole.
unpack() {
  mkdir -m 700 "$folder" 2>/dev/null
  is_ours || { echo "$folder cannot be made, or belongs to someone else" >&2 && exit 1; }
  mkdir "$copy.$$" && (cd "$copy.$$" && tar -xf -) && rm -rf "$copy" && mv "$copy.$$" "$copy" && exit
  rm -rf "$copy.$$"
  exit 1
}

remove_copies() { is_ours && rm -rf "$folder"; }

"$1"
