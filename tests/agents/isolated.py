"""`unshare -rn python isolated.py SOCKET PORT PROGRAM …`: run a program that can reach nothing but the test.

This listens on the new network's loopback, hands the listener to the test over SOCKET, and becomes the program.
"""

import fcntl
import os
import socket
import struct
import sys

SET_FLAGS, UP = 0x8914, 1

if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as test, socket.socket() as listener:
        fcntl.ioctl(listener, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))
        listener.bind(("127.0.0.1", int(sys.argv[2])))
        listener.listen()
        socket.send_fds(test, [b"."], [listener.fileno()])
    os.execv(sys.argv[3], sys.argv[3:])
