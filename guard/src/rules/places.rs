//! Places with a meaning of their own. Lists are words with spaces between them.

/// Shared by all programs: things in them may go, but not the folder or all that it holds.
pub(crate) const TEMP: &str = "/tmp /var/tmp /dev/shm";

/// Nothing in these may be destroyed, unless the workspace or an allowed path lies there.
pub(crate) const SYSTEM: &str =
    "/bin /boot /etc /lib /lib32 /lib64 /proc /run /sbin /sys /usr /var /System /Library /private";

/// These count as the system themselves, but what they hold does not.
pub(super) const SYSTEM_PARENTS: &str = "/home /opt /root /srv /Users /Applications /Volumes";

/// Devices that store nothing.
pub(super) const STREAMS: &str = "/dev/null /dev/zero /dev/full /dev/*random /dev/std* /dev/tty* \
    /dev/pts/* /dev/console /dev/kmsg /dev/fd/* /proc/*/fd/* /dev/tcp/* /dev/udp/*";

pub(crate) const DISKS: &str = "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* \
    /dev/disk* /dev/rdisk* /dev/mapper/* /dev/dm-*";
