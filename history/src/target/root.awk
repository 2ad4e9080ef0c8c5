# The root that a program compares.

BEGIN {
  ROOT = ENVIRON["reach_root"]; STATE = "roots" ROOT "/.state/"
  IS_FIRST = first_line_of(STATE "listing") == ""
}
