"""Servers to put behind twostep."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading

from .connection import Connection, TlsConnection, response
from .support import PATIENCE, free_port, is_readable, wait_until


class Backend:
    """A server on loopback, or on the Unix socket `path`. `tls` is a server's SSLContext.

    With a `script`, each connection is passed to it in a thread of its own. Without one, the test plays
    the server itself, starting with `accept()`.
    """

    def __init__(self, script=None, port=None, path=None, tls=None, host="127.0.0.1"):
        if path:
            self.address = f"unix:{path}"
            self.listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=1024)
        else:
            self.port = port or free_port()
            self.address = f"{host}:{self.port}"
            self.listener = socket.create_server((host, self.port), backlog=1024)
        self.connections = []  # All that were accepted.
        self.requests = []  # All that `reply` or `echo_http` read.
        self.errors = []  # What the script raised, other than for a lost connection.
        self._tls = tls
        self._thread = script and threading.Thread(target=self._serve, args=(script,), daemon=True)
        if script:
            self._thread.start()
        else:
            self.listener.settimeout(PATIENCE)

    def accept(self):
        return self._wrap(self.listener.accept()[0])

    def is_untouched(self):
        """Whether no connection has been made, accepted or not."""
        return not self.connections and not is_readable(self.listener)

    def stop(self):
        """Refuses new connections and ends the open ones."""
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        if self._thread:
            self._thread.join()
        self.listener.close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _wrap(self, sock):
        connection = TlsConnection(sock, self._tls) if self._tls else Connection(sock)
        connection.backend = self
        self.connections.append(connection)
        return connection

    def _serve(self, script):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self.listener.accept()
                threading.Thread(target=self._play, args=(script, sock), daemon=True).start()

    def _play(self, script, sock):
        try:
            with sock:
                script(self._wrap(sock))
        except OSError:
            pass
        except Exception as error:
            self.errors.append(error)


def reply(answer):
    """A script that answers each HTTP request with `answer(request)`, or with `answer` if that is bytes."""

    def script(connection):
        connection.socket.settimeout(None)
        while True:
            request = connection.read_request()
            connection.backend.requests.append(request)
            connection.send(answer(request) if callable(answer) else answer)

    return script


echo_http = reply(lambda request: response(request.body))


def named(name):
    """A script that answers each HTTP request with `name`, to show where it went."""
    return reply(response(name.encode()))


def echo_bytes(connection):
    """A script that sends back every byte, and closes when the peer has."""
    while data := connection.read_some():
        connection.send(data)


NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr error;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  keepalive_requests 1000000;
  client_max_body_size 0;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  types {{ text/html html; text/css css; text/javascript js; image/svg+xml svg; }}
  server {{
    listen {address} {listen};
    root www;
    dav_methods PUT;
    {directives}
  }}
}}
"""


class Nginx:
    """One nginx process that serves the folder `root`, and stores what is PUT there."""

    def __init__(self, folder, directives="", listen=""):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.root = folder / "www"
        self.root.mkdir(parents=True)
        (self.root / "index.html").write_text("hello from nginx\n")
        config = NGINX_CONFIG.format(address=self.address, listen=listen, directives=directives)
        (folder / "nginx.conf").write_text(config)
        self.start()

    def start(self):
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or "nginx"
        self.process = subprocess.Popen([program, "-e", "stderr", "-p", self.root.parent, "-c", "nginx.conf"])
        wait_until(self._accepts, "nginx to listen")

    def stop(self):
        """Kills it, with no chance to finish anything."""
        self.process.kill()
        self.process.wait()

    def _accepts(self):
        assert self.process.poll() is None, "nginx did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
