"""Every call that differs between Linux, macOS and Windows, with a fallback where a system lacks one.

The modules are small, and each can be read alone. Start with `files`, which is used most.

    files         syncing files and folders to disk; replacing a file whole
    renames       a rename that never overwrites
    locks         a lock shared between processes
    beacons       a file that shows whether a process is alive
    forks         being told of a fork
    volumes       what depends on the file system: open writers, network mounts, syncing many files at once
    events        being told when a file arrives in a folder
    processes     running a program under a time limit
    local_sockets, listening    asking another process on this computer, and answering
    open_files    raising the limit on open files
    inotify       Linux's file events, for `events`
    libc          C calls that Python lacks, for the modules above
    windows       the same on Windows
"""
