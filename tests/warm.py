"""A `python` that starts a stage in a fork of a process which has already imported the slow libraries.

Importing them is most of a tiny stage's time. Nothing of crossfake is imported here, so each stage still loads its
study's own code. Tests of signals, of installation and of what a stage loads use the real Python instead.
"""

import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

SLOW = "av cv2 dvc.config jinja2 matplotlib.figure pandas pyarrow.parquet pydantic sklearn.metrics timm torch._dynamo"
CLIENT = """#!{python} -S
import json, os, socket, sys
if sys.argv[1:2] != ["-m"] or not sys.argv[2].startswith("stages."):
    os.execv({python!r}, [{python!r}, *sys.argv[1:]])
server = socket.socket(socket.AF_UNIX)
server.connect({address!r})
socket.send_fds(server, [b"."], [0, 1, 2])
server.sendall(json.dumps([sys.argv[2:], os.getcwd(), dict(os.environ)]).encode() + b"\\n")
sys.exit(int(server.recv(8) or 1))
"""


@contextmanager
def warm_python():
    """The folder that holds it."""
    if sys.platform != "linux":  # macOS's system libraries do not survive a fork
        yield Path(sys.executable).parent
        return
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        Path(folder, "python").write_text(CLIENT.format(python=sys.executable, address=address))
        Path(folder, "python").chmod(0o755)
        server = subprocess.Popen([sys.executable, "-P", __file__], stdin=listener)
        yield Path(folder)
        server.kill()
        server.wait()


def serve():
    for name in SLOW.split():
        importlib.import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(fileno=os.dup(0))
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                client.sendall(b"%d" % run_stage(client))
                os._exit(0)


def run_stage(client):
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv, folder, env = json.loads(client.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = False
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except SystemExit as error:
        print(error, file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


if __name__ == "__main__":
    serve()
