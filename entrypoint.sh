#!/bin/bash -p
# The container's entry point: with no arguments the action, with any the command line.
#
# The job's environment and the pull request's checkout both reach this process, so neither may choose what runs:
# -p ignores BASH_ENV and exported functions, and -I ignores PYTHON* variables and modules in the working directory.
# It is bash because dash drops variables with a hyphen, such as INPUT_FAIL-ON.
exec /opt/flipgate/bin/python -I -X utf8 -m flipgate "${@-action}"
