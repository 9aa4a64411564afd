"""Tokens, keys and certificates for tests."""

import trustme

from hermes_tools import Tls
from hermes_wire.keys import Keyring

MESH = "mesh-" + "0" * 27


def token_of(user):
    return f"{user}-{'1' * 24}"


def entry(user, **rights):
    return {"token": token_of(user), "user": user, **rights}


def key_of(server, mesh=MESH):
    return Keyring([mesh]).tool_keys(server)[0]


class Authority:
    """Writes ca.pem into a folder, and NAME.pem with NAME.key for each certificate that it issues."""

    def __init__(self, folder):
        self._folder, self._ca = folder, trustme.CA()
        self.ca = folder / "ca.pem"
        folder.mkdir(exist_ok=True)
        self._ca.cert_pem.write_to_path(self.ca)

    def issue(self, file, *names, mutual=True, **options):
        made, cert, key = (
            self._ca.issue_cert(*names, **options),
            self._folder / f"{file}.pem",
            self._folder / f"{file}.key",
        )
        made.cert_chain_pems[0].write_to_path(cert)
        made.private_key_pem.write_to_path(key)
        return Tls(ca=self.ca, cert=cert, key=key, mutual=mutual)


def as_section(tls):
    return {"ca": str(tls.ca), "cert": str(tls.cert), "key": str(tls.key), "mutual": tls.mutual}
