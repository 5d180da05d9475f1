"""Runs a command that signals itself at a chosen point: SIGNAL STEP DELAY WORDS...

A step is a change to the file system in the workspace. The signal comes DELAY seconds after the
STEP-th begins, so a delay reaches the moments between steps. With STEP 0 it prints their count.
"""

import atexit
import os
import signal
import sys
import threading

from walkfold.commands.cli import main

CHANGES = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}
number, chosen, delay = signal.Signals[sys.argv[1]], int(sys.argv[2]), float(sys.argv[3])
steps = 0


def count(event, arguments):
    global steps
    if event in CHANGES and "walkfold-data" in str(arguments[0]):
        steps += 1
        if steps == chosen and delay:
            threading.Timer(delay, os.kill, (os.getpid(), number)).start()
        elif steps == chosen:
            os.kill(os.getpid(), number)


signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
atexit.register(lambda: chosen or print(steps))
sys.addaudithook(count)
del sys.argv[1:4]
main()
