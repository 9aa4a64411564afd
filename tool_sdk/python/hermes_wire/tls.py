"""Certificates on disk, which may be replaced while a process runs."""

import base64
import codecs
import logging
import os
import re
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

import grpc

from hermes_wire.errors import SetupError

log = logging.getLogger("hermes.tls")

RECHECK_SECONDS = 1

# gRPC completes no handshake with these kinds of public key. Each is known by these bytes in a certificate's DER.
_UNUSABLE_KEYS = {"Ed25519": "302a300506032b6570", "Ed448": "3043300506032b6571", "P-521": "06052b81040023"}


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Paths of PEM files.

    Attributes:
        ca: The authorities whose certificates are trusted. Default: the public ones.
        cert: This process's own certificate, which a server needs and a client of a `mutual` one too.
        key: That certificate's private key, unencrypted.
        mutual: As a server, refuse clients without a certificate from `ca`.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    mutual: bool = False


def from_environment() -> Tls | None:
    ca, cert, key = (os.environ.get(f"HERMES_TLS_{name}") or None for name in ("CA", "CERT", "KEY"))
    mode = os.environ.get("HERMES_TLS", "").lower()
    if mode not in ("", "true", "mutual"):
        raise SetupError("HERMES_TLS must be `true` or `mutual`, or not be set.")
    return Tls(ca=ca, cert=cert, key=key, mutual=mode == "mutual") if ca or cert or key or mode else None


@dataclass(frozen=True)
class PemFiles:
    ca: bytes | None
    cert: bytes | None
    key: bytes | None

    def for_channel(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.ca, self.key, self.cert)

    def for_server(self) -> grpc.ServerCertificateConfiguration:
        assert self.key and self.cert
        return grpc.ssl_server_certificate_configuration([(self.key, self.cert)], self.ca)


class Certificates:
    """TLS files that are read again as they change. Files that do not fit together leave the last good ones in use."""

    def __init__(self, tls: Tls) -> None:
        """Read the files. Raises SetupError."""
        if bool(tls.cert) != bool(tls.key):
            raise SetupError("A TLS certificate and its key go together, and only one is given.")
        if tls.mutual and not tls.ca:
            raise SetupError("Mutual TLS needs `ca`, the authority that clients' certificates come from.")
        self._paths = [Path(path).absolute() if path else None for path in (tls.ca, tls.cert, tls.key)]
        self._mutual = tls.mutual
        self._files = self._checked(self._read())
        self._read_at = time.monotonic()
        self._last_error = ""

    def current(self) -> PemFiles:
        """The files' contents, as the same object until they change."""
        if time.monotonic() - self._read_at > RECHECK_SECONDS:
            self._read_at = time.monotonic()
            try:
                if (fresh := self._read()) != self._files:
                    self._files = self._checked(fresh)
                    log.info("The TLS certificates were reloaded.")
                self._last_error = ""
            except SetupError as error:
                if self._last_error != str(error):
                    log.error("The last good TLS certificates stand. %s", error)
                self._last_error = str(error)
        return self._files

    def for_server(self) -> grpc.ServerCredentials:
        """Credentials that give each new connection the current files. Raises SetupError."""
        served = self._files
        if not served.cert:
            raise SetupError("A server needs a TLS certificate and its key, and only an authority is given.")

        def fetch() -> grpc.ServerCertificateConfiguration | None:
            nonlocal served
            before, served = served, self.current()
            return None if served is before else served.for_server()

        return grpc.dynamic_ssl_server_credentials(served.for_server(), fetch, self._mutual)  # type: ignore[arg-type]

    def _read(self) -> PemFiles:
        try:
            return PemFiles(*(_pem(path) if path else None for path in self._paths))
        except OSError as error:
            raise SetupError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def _checked(self, files: PemFiles) -> PemFiles:
        """The files, once Python's own TLS has accepted them: gRPC says nothing useful about a bad one."""
        (ca, cert, key), context = self._paths, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if ca:
                context.load_verify_locations(ca)
        except OSError:
            raise SetupError(f"{ca} holds no certificate in PEM form.") from None
        try:
            if cert:
                context.load_cert_chain(cert, key, password=b"")
        except OSError:
            raise SetupError(f"{cert} and {key} are not a PEM certificate and its own unencrypted key.") from None
        if self._read() != files:
            raise SetupError("The TLS files changed while they were read.")
        if kind := _unusable_key(files.cert or b""):
            raise SetupError(f"{cert} is for a key of type {kind}, which gRPC cannot use. Use RSA, P-256 or P-384.")
        return files


def _pem(path: Path) -> bytes:
    """The file without byte order marks, which gRPC cannot read past. Files that were joined may hold several."""
    return path.read_bytes().replace(codecs.BOM_UTF8, b"")


def _unusable_key(chain: bytes) -> str | None:
    first = re.search(rb"-----BEGIN CERTIFICATE-----([^-]+)", chain)
    der = base64.b64decode(first[1]) if first else b""
    return next((kind for kind, sign in _UNUSABLE_KEYS.items() if bytes.fromhex(sign) in der), None)
