"""Reads a PostgreSQL URL as libpq does, and sorts its parameters by what asyncpg can do with them.

asyncpg's own parser sends every parameter that it does not know to the server, which refuses those of libpq.
"""

import configparser
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

# These tune TCP, or offer something that a server may do without. Hermes has its own timeouts, and uses UTF-8.
_IGNORED = re.compile(
    r"keepalives(_idle|_interval|_count)?|tcp_user_timeout|client_encoding|max_protocol_version|gssdelegation"
    r"|sslcompression|sslsni|sslkeylogfile|scram_(client|server)_key"
    r"|oauth_(issuer|client_id|client_secret|scope)"
)
# asyncpg supports none of these parameters, so each may have only the listed values, which demand nothing.
_UNSUPPORTED = {
    "channel_binding": ("prefer", "disable"),
    "gssencmode": ("prefer", "disable"),
    "sslcertmode": ("allow", "disable"),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "off", "no"),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}
# These are the parameters' environment variables. asyncpg reads those of the other parameters itself.
_VARIABLES = {
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "application_name": "PGAPPNAME",
    **{name: "PG" + name.upper().replace("_", "") for name in _UNSUPPORTED.keys() - {"replication"}},
    **{name: "PG" + name.upper() for name in ("host", "hostaddr", "port", "options", "sslmode", "sslcert")},
    **{name: "PG" + name.upper() for name in ("sslrootcert", "sslkey", "sslcrl")},
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "load_balance_hosts": "PGLOADBALANCEHOSTS",
}
_URL = re.compile(r"postgres(?:ql)?://(?:([^@/]*)@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?", re.DOTALL)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]@]*))(?::([0-9]*))?")
_UNREADABLE = "it is not a URL that PostgreSQL takes. Percent-encode the signs in its password"


class BadUrl(Exception):
    """The URL cannot be used. The message quotes no value, since any might be a part of the password."""


@dataclass(frozen=True)
class Host:
    """One server to try. None leaves the choice to asyncpg's defaults, which are those of libpq."""

    name: str | None
    port: int | None


@dataclass(frozen=True)
class PostgresUrl:
    """A parsed URL.

    Attributes:
        shuffled: The hosts are tried in a random order.
        connect_seconds: How long each host may take, if the URL sets a limit.
        target: The kind of server that is wanted, as `target_session_attrs` names it.
        parameters: The rest, for asyncpg. It sends those that it does not know to the server, as settings.
    """

    hosts: tuple[Host, ...]
    shuffled: bool
    connect_seconds: int | None
    target: str
    parameters: dict[str, str] = field(repr=False)


def parse(url: str) -> PostgresUrl:
    """Takes each parameter from the URL, or else its service's entry, or else the environment. Raises BadUrl."""
    own = _parameters(url)
    inherited = {name: os.environ[variable] for name, variable in _VARIABLES.items() if variable in os.environ}
    if os.environ.get("PGREQUIRESSL", "").startswith("1"):
        inherited.setdefault("sslmode", "require")
    if service := own.pop("service", os.environ.get("PGSERVICE")):
        inherited |= _service(service)
    given = {name: value for name, value in (inherited | own).items() if value}
    _refuse_unsupported(given)
    if given.get("sslrootcert") == "system":
        if given.setdefault("sslmode", "verify-full") != "verify-full":
            raise BadUrl("`sslrootcert=system` needs `sslmode=verify-full`")
        given["sslrootcert"] = _system_certificates()
    _check_files(given)
    if fallback := given.pop("fallback_application_name", ""):
        given.setdefault("application_name", fallback)
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", seconds := given.pop("connect_timeout", "0").strip()):
        raise BadUrl("`connect_timeout` must be a whole number of seconds")
    if (balance := given.pop("load_balance_hosts", "disable")) not in ("disable", "random"):
        raise BadUrl("`load_balance_hosts` must be disable or random")
    hosts, target = _pop_hosts(given), given.pop("target_session_attrs", "any")
    rest = {name: value for name, value in given.items() if name not in _UNSUPPORTED and not _IGNORED.fullmatch(name)}
    return PostgresUrl(hosts, balance == "random", max(0, int(seconds)) or None, target, rest)


def _parameters(url: str) -> dict[str, str]:
    """The URL's parameters, where the last of a name wins. Unlike in a web address, `+` and `#` are plain text."""
    if not (parts := _URL.fullmatch(url)) or "%00" in url:
        raise BadUrl(_UNREADABLE)
    login, hosts, database, query = parts.groups("")
    user, _, password = login.partition(":")
    if len(listed := [match for each in hosts.split(",") if (match := _HOST.fullmatch(each))]) <= hosts.count(","):
        raise BadUrl(_UNREADABLE)
    names, ports = ",".join(each[1] or each[2] for each in listed), ",".join(each[3] or "" for each in listed)
    found = {"user": user, "password": password, "host": names, "port": ports, "dbname": database}
    found = {name: unquote(value) for name, value in found.items() if value}
    for pair in filter(None, query.split("&")):
        name, equals, value = map(unquote, pair.partition("="))
        if not equals:
            raise BadUrl(_UNREADABLE)
        if (name, value) == ("ssl", "true"):
            name, value = "sslmode", "require"
        elif name == "requiressl":
            name, value = "sslmode", "require" if value.startswith("1") else "prefer"
        found[name] = value
    return found


def _service(name: str) -> dict[str, str]:
    files = [os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        files.append(os.path.join(folder, "pg_service.conf"))
    for file in files:
        services = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
        try:
            services.read(file, encoding="utf-8")
        except (configparser.Error, UnicodeDecodeError):
            raise BadUrl(f"{file}, which defines its `service`, cannot be read") from None
        if services.has_section(name):
            return dict(services[name])
    raise BadUrl(f"its `service` is not defined in {' or '.join(files)}")


def _refuse_unsupported(given: dict[str, str]) -> None:
    """Raises BadUrl if a protection is asked for that asyncpg cannot give, rather than connect without it."""
    unmet = [name for name, harmless in _UNSUPPORTED.items() if name in given and given[name] not in harmless]
    has_certificate = "sslcert" in given or _has_default_certificate()
    if given.get("sslcertmode") == "disable" and has_certificate:
        unmet.append("sslcertmode")
    if unmet:
        variable = _VARIABLES.get(name := unmet[0], "")
        source = f" (or {variable})" if variable in os.environ else ""
        advice = " `sslmode=verify-full` proves who the server is" if name == "channel_binding" else ""
        raise BadUrl(f"Hermes cannot do what `{name}`{source} demands. Remove it to connect without that.{advice}")


def _check_files(given: dict[str, str]) -> None:
    """Raises BadUrl for a missing TLS file. Like libpq, it drops a missing `sslcert`, unless another would be sent."""
    mode = given.get("sslmode", "prefer")
    if not (os.path.exists(given.get("sslcert", "")) or os.environ.get("PGSSLCERT") or _has_default_certificate()):
        given.pop("sslcert", None)
    read = ["sslcert", "sslkey"] if "sslcert" in given and mode != "disable" else []
    for name in read if mode in ("disable", "allow", "prefer") else [*read, "sslrootcert", "sslcrl"]:
        if name in given and not os.path.exists(given[name]):
            raise BadUrl(f"the file that `{name}` (or {_VARIABLES[name]}) names does not exist")


def _has_default_certificate() -> bool:
    return os.path.exists(os.path.expanduser("~/.postgresql/postgresql.crt"))


def _system_certificates() -> str:
    """The system's CA bundle. asyncpg takes only a file, so where OpenSSL names a folder, it is looked for there."""
    paths = ssl.get_default_verify_paths()
    bundles = [Path(paths.capath, name) for name in ("ca-certificates.crt", "ca-bundle.crt") if paths.capath]
    if found := paths.cafile or next((str(each) for each in bundles if each.is_file()), None):
        return found
    raise BadUrl("`sslrootcert=system` finds no file of certificates. Name one, there or in SSL_CERT_FILE")


def _pop_hosts(given: dict[str, str]) -> tuple[Host, ...]:
    """Removes `host`, `hostaddr` and `port` from the parameters, and returns the hosts that they name."""
    names, addresses, ports = (given.pop(name, "").split(",") for name in ("host", "hostaddr", "port"))
    if any(addresses):
        names = names if any(names) else addresses
        if len(names) != len(addresses):
            raise BadUrl("`hostaddr` needs one address for each host")
        used = [address or name for name, address in zip(names, addresses, strict=True)]
        if given.get("sslmode") == "verify-full" and used != names:
            raise BadUrl("Hermes cannot check a host's certificate at another `hostaddr`. Remove `hostaddr`")
        names = used
    if len(ports) not in (1, len(names)):
        raise BadUrl("`port` needs one number, or one for each host")
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16 for port in filter(None, ports)):
        raise BadUrl("a port must be from 1 to 65535. Percent-encode the signs in its password")
    ports = ports * len(names) if len(ports) == 1 else ports
    return tuple(Host(name or None, int(port) if port else None) for name, port in zip(names, ports, strict=True))
