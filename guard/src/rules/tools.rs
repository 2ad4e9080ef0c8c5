//! The tools that can destroy what they are pointed at. Names with a `g` are GNU's on a Mac.

use super::Effect::*;
use super::{Options, Rule};

const COPYING: Options = Options::new(
    "St",
    "target-directory=t: suffix=S: no-target-directory=T no-clobber=n force=f interactive=i \
     no-dereference=h remove-destination parents symbolic=s sparse: no-preserve:",
);
const COMPRESSING: Options = Options::new(
    "oSTD",
    "force=f stdout=c to-stdout=c test=t list=l decompress=d uncompress=d suffix=S: threads=T:",
);

const fn compressor(names: &'static str, effect: super::Effect) -> Rule {
    Rule { with: "f", unless: "c t l", ..Rule::new(names, effect, COMPRESSING) }
}

pub(super) const TOOLS: &[Rule] = &[
    Rule {
        destroys: &["rm {}", "rm -ff -- {}", "rm {} -v", "rm -fR {dir}", "rm --rec --force {dir}"],
        spares: &["rm --help {}"],
        unless: "help version",
        ..Rule::new("rm grm", Removes, Options::new("", "recursive=r force=f verbose=v"))
    },
    Rule {
        destroys: &["unlink {}"],
        ..Rule::new("unlink gunlink rimraf srm", RemovesTrees, Options::NONE)
    },
    Rule {
        destroys: &["shred -zn1 {}", "shred --iter 1 -u {}"],
        spares: &["cp {} /tmp/copy; shred -n 1 -s 1 --random-source {} /tmp/copy"],
        ..Rule::new(
            "shred gshred",
            Wipes,
            Options::new("ns", "iterations=n: size=s: random-source:"),
        )
    },
    Rule {
        destroys: &["truncate -cs0 {}", "truncate -s 9 --size 0 {}", "truncate --si=1 {}"],
        spares: &["truncate -r {} /tmp/new", "truncate --ref {} /tmp/new"],
        ..Rule::new("truncate gtruncate", Truncates, Options::new("rs", "size=s: reference=r:"))
    },
    Rule {
        spares: &["d=$(echo {dir}); mkdir -pm 755 \"$d\"; touch -r {} \"$d/new\""],
        ..Rule::new(
            "mkdir gmkdir touch gtouch",
            Creates,
            Options::new("mdrt", "mode=m: date=d: reference=r:"),
        )
    },
    Rule {
        unless: "u",
        spares: &["t=$(mktemp -p {dir}) && echo new > \"$t\" && rm \"$t\""],
        ..Rule::new("mktemp gmktemp", CreatesTemp, Options::new("p", "tmpdir=p dry-run=u suffix:"))
    },
    Rule {
        destroys: &["echo | tee {}", "echo | tee -ip /dev/null {}", "echo | tee -- -a {}"],
        spares: &["echo | tee -ia {}", "echo | tee {} --app"],
        ..Rule::new("tee gtee sponge", WritesOperands, Options::new("", "append=a"))
    },
    Rule {
        with: "i I",
        destroys: &[
            "sed -Ei d {}",
            "sed -E -n -i.bak -e d -e d {}; rm -f {}.bak",
            "sed d {} --in-pl --regexp-extended",
            "sed --follow-symlinks -s -i --expression=d {}",
        ],
        spares: &["sed -nei\\\\x {}", "sed -e 1i-i -- {}"],
        ..Rule::new(
            "sed gsed",
            EditsInPlace,
            Options {
                attached: "iI",
                ..Options::new(
                    "efl",
                    "in-place=i expression=e: file=f: line-length=l: follow-symlinks",
                )
            },
        )
    },
    Rule {
        with: "i",
        destroys: &["perl -ni -e 1 {}", "perl -0777 -lwni -E 1 {}"],
        spares: &["perl -Mstrict -ne 1 {}", "perl -Ilib -ne 1 {}"],
        ..Rule::new(
            "perl ruby",
            EditsInPlace,
            Options { attached: "iMmFrx", ..Options::new("eEI", "") },
        )
    },
    Rule {
        destroys: &["printf '%s\\n' d w | ed -s -p x {}"],
        ..Rule::new("ed ged", EditsFirstOperand, Options::new("p", "prompt=p:"))
    },
    Rule {
        unless: "o dry-run C",
        destroys: &["echo | diff {} - | patch -sp 0 {}"],
        spares: &["echo | diff {} - | patch --dry {}", "echo | diff {} - | patch -so /tmp/new {}"],
        ..Rule::new(
            "patch gpatch",
            EditsFirstOperand,
            Options::new("BDFVYdioprz", "dry-run output=o: input=i: strip=p: directory=d:"),
        )
    },
    Rule {
        with: "o",
        destroys: &["sort -ro {} /dev/null", "sort -k1 -t, /dev/null --out={}"],
        spares: &["sort -to {}"],
        ..Rule::new(
            "sort gsort",
            WritesValueOf("o"),
            Options::new("oktST", "output=o: key=k: field-separator=t:"),
        )
    },
    Rule {
        with: "o",
        destroys: &["curl -so {} file:///etc/passwd", "curl -H a:b --output {} file:///etc/passwd"],
        spares: &["curl -s -A -o file://{}"],
        ..Rule::new(
            "curl",
            WritesValueOf("o"),
            Options::new("oAbcCdDeEFHKmrTuUwxXyYz", "output=o: output-dir: header=H: data=d:"),
        )
    },
    Rule {
        with: "O",
        ..Rule::new("wget", WritesValueOf("O"), Options::new("OaeioPtTU", "output-document=O:"))
    },
    Rule {
        destroys: &["dd if=/dev/null of={}"],
        spares: &["dd if={} of=/dev/null"],
        ..Rule::new("dd gdd", WritesBlocks, Options::NONE)
    },
    Rule {
        destroys: &[
            "cp -fp /etc/passwd {}",
            "echo > /tmp/data; cp -vt {dir} /tmp/data",
            "echo > /tmp/data; cp /tmp/data --target {dir}",
            "mkdir /tmp/d; echo > /tmp/d/data; cp -rT /tmp/d {dir}",
        ],
        spares: &["cp -pn /etc/passwd {} || :", "cp -t /tmp /etc/passwd {}"],
        ..Rule::new("cp gcp", Copies, COPYING)
    },
    Rule {
        destroys: &["mv {} /tmp/", "echo > /tmp/data; mv -ft {dir} /tmp/data"],
        spares: &["echo > /tmp/data; mv --no-cl /tmp/data {} || :"],
        ..Rule::new("mv gmv", Moves, COPYING)
    },
    Rule {
        unless: "d",
        destroys: &["install -pm644 /etc/passwd {}", "install --mode 644 -T /etc/passwd {}"],
        spares: &["install -dm 755 {dir}"],
        ..Rule::new(
            "install ginstall",
            Installs,
            Options::new(
                "Stmog",
                "target-directory=t: suffix=S: mode=m: owner=o: group=g: directory=d \
                 no-target-directory=T",
            ),
        )
    },
    Rule {
        with: "f",
        destroys: &["ln -sf /dev/null {}", "ln --sym /dev/null {} --force"],
        spares: &["ln -sf {} /tmp/link"],
        ..Rule::new("ln gln", Links, COPYING)
    },
    Rule {
        unless: "n list-only",
        destroys: &[
            "rsync -Ic /etc/passwd {}",
            "mkdir /tmp/d; rsync -r --exclude .git --delete-after /tmp/d/ {dir}",
            "rsync --remove-source-files {} /tmp/",
        ],
        spares: &["rsync -qn /etc/passwd {}", "rsync --ignore-existing /etc/passwd {}"],
        ..Rule::new(
            "rsync openrsync",
            Syncs,
            Options::new(
                "efBMT",
                "dry-run=n list-only rsh=e: exclude: include: filter=f: exclude-from: include-from: \
                 files-from: chmod: chown: rsync-path: link-dest: port: timeout: delete del=delete \
                 delete-before=delete delete-during=delete delete-delay=delete delete-after=delete \
                 delete-excluded=delete remove-source-files ignore-existing",
            ),
        )
    },
    Rule {
        destroys: &["find {dir} -name data -delete", "find -L {} -exec rm '{''}' +"],
        spares: &["find {dir} -name data -print"],
        ..Rule::new("find gfind", Finds, Options::NONE)
    },
    Rule {
        destroys: &[
            "tar -czf {} -C /etc passwd",
            "echo > /tmp/data; tar cfC /tmp/a /tmp data; tar xfC /tmp/a {dir}",
            "echo > /tmp/data; tar -cC /tmp data | tar --extr --dir {dir}",
        ],
        spares: &["echo > /tmp/data; tar -cC /tmp data | tar -xkC {dir} || :"],
        with: "c x",
        ..Rule::new(
            "tar gtar bsdtar",
            Tars,
            Options::new(
                "CfTXIb",
                "create=c extract=x get=x directory=C: file=f: files-from=T: exclude: \
                 strip-components: remove-files keep-old-files=k skip-old-files=k to-stdout=O \
                 gzip=z bzip2=j xz=J",
            ),
        )
    },
    Rule {
        with: "m",
        destroys: &["zip -qm /tmp/a.zip {}"],
        spares: &["zip -qP m /tmp/a.zip {}"],
        ..Rule::new("zip", Zips, Options::new("bnPt", "move=m"))
    },
    Rule {
        with: "o",
        destroys: &[
            "echo > /tmp/data; zip -qj /tmp/a.zip /tmp/data; unzip -qo /tmp/a.zip -d {dir}",
        ],
        ..Rule::new("unzip", Unzips, Options::new("dP", ""))
    },
    Rule {
        destroys: &["echo | gzip > {}.gz; gzip -df {}.gz"],
        spares: &["gzip -cf {} >/dev/null"],
        ..compressor("gzip", Compresses(".gz"))
    },
    Rule {
        destroys: &["echo | gzip > {}.gz; gunzip --force {}.gz"],
        ..compressor("gunzip", Decompresses(".gz"))
    },
    compressor("bzip2", Compresses(".bz2")),
    compressor("bunzip2", Decompresses(".bz2")),
    compressor("xz", Compresses(".xz")),
    compressor("unxz", Decompresses(".xz")),
    compressor("zstd", Compresses(".zst")),
    compressor("unzstd", Decompresses(".zst")),
    Rule {
        destroys: &["chmod -fR 0 {dir}", "chmod 0 {dir} --recur"],
        spares: &["chmod u+w {}"],
        ..Rule::new(
            "chmod gchmod chown gchown chgrp gchgrp",
            ChangesModes,
            Options::new("", "recursive=R reference: from:"),
        )
    },
    Rule::new(
        "mkfs* newfs* mke2fs mkswap mkdosfs mkntfs blkdiscard pvcreate",
        Formats,
        Options::NONE,
    ),
    Rule {
        with: "a o",
        unless: "n",
        ..Rule::new("wipefs", Formats, Options::new("ot", "all=a offset=o: no-act=n"))
    },
    Rule { with: "w", ..Rule::new("badblocks", Formats, Options::NONE) },
    Rule {
        actions: "luksFormat luksErase erase reencrypt",
        ..Rule::new("cryptsetup", Formats, Options::NONE)
    },
    Rule { actions: "mk* rm resize*", ..Rule::new("parted", Formats, Options::NONE) },
    Rule {
        unless: "l dump",
        ..Rule::new("fdisk sfdisk gdisk cfdisk", Formats, Options::new("", "list=l dump"))
    },
    Rule {
        with: "Z z o d n",
        ..Rule::new(
            "sgdisk",
            Formats,
            Options::new("dn", "zap-all=Z zap=z clear=o delete=d: new=n:"),
        )
    },
    Rule {
        actions: "erase* reformat partitionDisk zeroDisk randomDisk secureErase delete*",
        ..Rule::new("diskutil", FormatsByName, Options::NONE)
    },
];
