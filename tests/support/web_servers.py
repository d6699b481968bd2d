"""Real web servers with two forked workers, each of which serves one of the workloads' sites."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from support.harness import BUILD, PATIENCE, WORKLOADS, wait_until
from support.interpreters import OPCACHE
from support.runtimes import require

LOOPBACK = "127.0.0.1"
SITE = WORKLOADS / "php/site.php"
APACHE_MODULES = "/usr/lib/apache2/modules"


def php_settings(jit):
    """Without opcache, every function is freed at the end of its request."""
    settings = [f"extension={name}" for name in ("ctype", "mbstring", "tokenizer")]
    if jit:
        settings += ["zend_extension=opcache"]
        settings += [f"opcache.{setting}" for setting in [*OPCACHE, f"jit={jit}"]]
    return settings


def php_fpm(folder, port, jit):
    pool = [f"listen={folder}/fpm.socket", "listen.mode=0666", "pm=static", "pm.max_children=2"]
    lines = ["[global]", f"error_log={folder}/fpm.log", "[site]", *pool]
    (folder / "fpm.conf").write_text("\n".join(lines))
    temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(f"""daemon off; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {folder}/{name};" for name in temporary)}
            server {{
                listen {LOOPBACK}:{port};
                location / {{
                    fastcgi_pass unix:{folder}/fpm.socket;
                    fastcgi_param SCRIPT_FILENAME {SITE};
                    fastcgi_param REQUEST_METHOD GET;
                    fastcgi_param REQUEST_URI $request_uri;
                    fastcgi_param QUERY_STRING $query_string;
                }}
            }}
        }}""")
    settings = [f"-d{setting}" for setting in php_settings(jit)]
    return [
        [BUILD / "unpacked/php-fpm", "-nFR", "-y", folder / "fpm.conf", *settings],
        [BUILD / "unpacked/nginx", "-e", "stderr", "-c", folder / "nginx.conf"],
    ]


def apache(folder, port, jit):
    """Its workers are not root, and may not be able to reach the checkout."""
    for name in ("page", "shares", "hang"):
        (folder / name).write_text(SITE.read_text())
    (folder / "shares.php").write_text(SITE.with_name("shares.php").read_text())
    (folder / "php.ini").write_text("\n".join(php_settings(jit)))
    (module,) = BUILD.joinpath(APACHE_MODULES).glob("libphp*.so")
    (folder / "apache.conf").write_text(f"""LoadModule php_module {module}
        LoadModule mpm_prefork_module {APACHE_MODULES}/mod_mpm_prefork.so
        LoadModule authz_core_module {APACHE_MODULES}/mod_authz_core.so
        Listen {LOOPBACK}:{port}
        ServerName localhost
        User nobody
        Group nogroup
        StartServers 2
        MaxRequestWorkers 2
        PidFile {folder}/apache.pid
        ErrorLog {folder}/apache.log
        DocumentRoot {folder}
        PHPIniDir {folder}
        SetHandler application/x-httpd-php""")
    program = require("/usr/sbin/apache2")
    return [
        [
            "env",
            "PHP_INI_SCAN_DIR=",
            "setsid",
            program,
            "-DFOREGROUND",
            "-f",
            folder / "apache.conf",
        ]
    ]


def puma(_, port, jit):
    options = ["-w2", "-t2:2", "-eproduction", f"-btcp://{LOOPBACK}:{port}"]
    return [
        [
            "ruby",
            *["--yjit"] * bool(jit),
            require("/usr/bin/puma"),
            *options,
            WORKLOADS / "ruby/site.ru",
        ]
    ]


def gunicorn(_, port, __):
    options = ["-w2", "-t0", f"-b{LOOPBACK}:{port}", "--chdir", WORKLOADS]
    return [["/usr/bin/python3", "-B", require("/usr/bin/gunicorn"), *options, "wsgi_site"]]


class WebServer:
    def __init__(self, cgroup, folder, kind, jit):
        with socket.create_server((LOOPBACK, 0)) as free:
            self.port = free.getsockname()[1]
        self.folder = folder
        folder.chmod(0o777)
        self.processes = [
            cgroup.start(require(program), *arguments)
            for program, *arguments in kind(folder, self.port, jit)
        ]
        wait_until(self._is_up)

    def _ask(self, path):
        connection = HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE)
        connection.request("GET", path)
        return contextlib.closing(connection)

    def _status(self, path):
        with self._ask(path) as connection:
            response = connection.getresponse()
            response.read()
            return response.status

    def _is_up(self):
        """nginx answers with 502 until php-fpm is there."""
        assert all(process.poll() is None for process in self.processes)
        with contextlib.suppress(ConnectionError):
            return self._status("/page") != 502

    def load(self, path, requests):
        with ThreadPoolExecutor(2) as clients:
            assert set(clients.map(self._status, [path] * requests)) == {200}

    @contextlib.contextmanager
    def hung(self):
        """Gives the backtrace of a request that never ends, as JSON."""
        told = self.folder / "told"
        with self._ask(f"/hang?folder={self.folder}"):
            wait_until(lambda: told.exists() and told.read_text().endswith("\n"))
            yield told.read_text()
