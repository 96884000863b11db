"""A stand-in for the module that PBS gives its hooks.

EVENT is a line of recorded words: time, job, node, event, then NAME=value.
MOM_LOG names the log file, which also gets "accepted".
"""

import os

EXECJOB_BEGIN, EXECJOB_END, EXECJOB_ABORT, LOG_WARNING = 64, 512, 65536, 1

with open(os.environ["EVENT"], "rb") as _file:
    _words = _file.read().decode("utf-8").split()
_facts = dict(word.split("=", 1) for word in _words[4:])


class _Job(object):
    id = _words[1]

    def in_ms_mom(self):
        return _facts["ms"]  # as text, like OpenPBS

    def __getattr__(self, name):
        value = _facts[{"Job_Name": "name", "Exit_status": "exit"}.get(name, name)]
        if value == "None":
            return None
        return int(value) if value.isdigit() else value


class _Event(object):
    type = {"begin": EXECJOB_BEGIN, "end": EXECJOB_END, "abort": EXECJOB_ABORT}[_words[3]]
    job = _Job()

    def accept(self):
        logmsg(0, "accepted")
        raise SystemExit


def event():
    return _Event()


def get_local_nodename():
    return _words[2]


def logmsg(_level, text):
    with open(os.environ["MOM_LOG"], "a") as log:
        log.write(text + "\n")
