"""The store's URL, and everything else that would give it or its password away."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from loopx_core import LoopXError

# Without these, a server that vanishes from the network is waited for for hours.
_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "fallback_application_name": "loopx",
}
_EXAMPLE = "postgresql://USER:PASSWORD@HOST/DATABASE"
_FILES = {"passfile": "~/.pgpass", "sslkey": "~/.postgresql/postgresql.key"}


class Address:
    """`parameters` are for libpq alone. No message and no `repr` shows them."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.strip().partition("://")
        if scheme.lower() not in ("postgresql", "postgres"):
            raise LoopXError(f"LOOPX_STORE does not name a PostgreSQL database. Set it: {_EXAMPLE}")
        try:
            given = {k: str(v) for k, v in conninfo_to_dict(f"postgresql://{rest}").items()}
            # A bare @ or / in a password makes libpq take the rest of it for another part.
            if "@" in given.get("host", "").lstrip("@") or re.match(r"[^@]*/[^?]*@", rest):
                raise ValueError
        except (psycopg.Error, ValueError):  # libpq's own message repeats the URL.
            raise LoopXError(
                f"LOOPX_STORE is not a valid URL. Its form is {_EXAMPLE}?sslmode=require\n"
                "In a password, write @ as %40, / as %2F, % as %25 and a space as %20."
            ) from None
        self._rest, self._given = rest, given
        self.parameters = _DEFAULTS | given | {"client_encoding": "UTF8"}

    def secrets(self) -> tuple[str, ...]:
        """The variables that libpq draws on, and any other that holds the URL or the password."""
        names = {"PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE"}
        for option in psycopg.pq.Conninfo.get_defaults():
            if option.envvar and option.keyword.decode() not in self._given:
                names.add(option.envvar.decode())
        password = self._given.get("password") or os.environ.get("PGPASSWORD")
        signs = [f"://{self._rest}"] if self._rest else []
        if password:  # On its own, a password such as "postgres" would be found in PATH.
            signs += [f":{password}@", f"password={password}"]
        for name, value in os.environ.items():
            if value == password or any(sign in value or sign in unquote(value) for sign in signs):
                names.add(name)
        return tuple(sorted(names))

    def secret_files(self) -> tuple[Path, ...]:
        """The files in which libpq looks for a password or a key."""
        paths = [os.environ.get("PGSERVICEFILE", "~/.pg_service.conf")]
        for option, usual in _FILES.items():
            paths.append(self._given.get(option) or os.environ.get(f"PG{option.upper()}", usual))
        return tuple(path for name in paths if (path := Path(name).expanduser()).is_file())


def cause_of(error: psycopg.Error) -> str:
    """Why it failed, in one line, without the host, port, user or database that libpq names."""
    if error.sqlstate and error.diag.message_primary:
        return error.diag.message_primary
    line = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:")
    return re.sub(r"""\s*(".*"|'.*')""", "", line).strip().rstrip(".")
