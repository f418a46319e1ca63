/* libc's other names for functions that we replace. On a 64-bit machine they are the same. */
eaccess = euidaccess;
fopen64 = fopen;
freopen64 = freopen;
fstat64 = fstat;
fstatat64 = fstatat;
glob64 = glob;
lstat64 = lstat;
open64 = open;
openat64 = openat;
readdir64 = readdir;
scandir64 = scandir;
stat64 = stat;
statfs64 = statfs;
__fxstatat64 = __fxstatat;
__lxstat64 = __lxstat;
__open64_2 = __open_2;
__openat64_2 = __openat_2;
__xstat64 = __xstat;

/* The linker would export the ends of the section that next.c reads. */
VERSION { { local: __start_*; __stop_*; }; }
