"""The TLS key and certificate that one run's scheduler, workers and driver share."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from distributed import Security


def new_security() -> Security:
    """Return a new key, with a self-signed certificate that is valid whatever a clock says.

    The key ends with the run, so dates would protect nothing. Those of Dask's `Security.temporary`
    shut out a host whose clock is behind, and every new worker of a service after a year.
    """
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "geopac")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).sign(key, SHA256())
    public = certificate.public_bytes(Encoding.PEM).decode("ascii")
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode("ascii")
    return Security(
        require_encryption=True,
        tls_ca_file=public,
        tls_client_cert=public,
        tls_client_key=private,
        tls_scheduler_cert=public,
        tls_scheduler_key=private,
        tls_worker_cert=public,
        tls_worker_key=private,
    )
