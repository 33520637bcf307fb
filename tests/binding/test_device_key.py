import hmac
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from unbraid import DeviceKey, InputError, NoMatch

DEVICE = DeviceKey.from_bytes(bytes(range(32)))
MODULES = [
    *Path("/usr/lib").glob("softhsm/libsofthsm2.so"),
    *Path("/usr/lib64").glob("libsofthsm2.so"),
]


def test_the_mac_is_rfc_4231s():
    message = b"Test Using Larger Than Block-Size Key - Hash Key First"
    assert DeviceKey.from_bytes(b"\xaa" * 131).mac(message).hex().startswith("60e431591ee0b67f0d8a")


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("device_key", DEVICE, DeviceKey.from_bytes(bytes(32))),
        ("context", "alice", "bob"),
        ("passphrase", "one", "two"),
    ],
)
def test_a_factor_that_is_wrong_missing_or_needless_is_no_match(scheme, people, name, right, wrong):
    own, words = people[0], name.replace("_", " ")
    key, record = scheme.enroll(own[:3], **{"device_key": False, name: right})
    assert scheme.verify(record, own[3], **{name: right}) == key
    with pytest.raises(NoMatch, match="is wrong" if name == "device_key" else "does not open"):
        scheme.verify(record, own[3], **{name: wrong})
    with pytest.raises(NoMatch, match=f"with a {words}; give {name}"):
        scheme.verify(record, own[3])
    with pytest.raises(NoMatch, match=f"without a {words}"):
        scheme.verify(scheme.enroll(own[:3], device_key=False)[1], own[3], **{name: right})


def test_any_object_with_the_method_serves_and_is_asked_once(scheme, people):
    class Service:
        calls = 0

        def mac(self, message):
            self.calls += 1
            return hmac.digest(bytes(range(32)), message, "sha256")

    service = Service()
    key, record = scheme.enroll(people[0, :3], device_key=service)
    assert scheme.verify(record, people[0, 3], device_key=DEVICE) == key
    with pytest.raises(NoMatch):
        scheme.verify(record, people[1, 3], device_key=service)
    assert service.calls == 2


def test_a_key_file_is_private_and_never_replaced(tmp_path):
    made = DeviceKey.create(path := tmp_path / "key")
    assert path.stat().st_mode & 0o777 == 0o600
    assert (
        DeviceKey.open(path).mac(b"x")
        == made.mac(b"x")
        == hmac.digest(path.read_bytes(), b"x", "sha256")
    )
    with pytest.raises(InputError, match="already exists"):
        DeviceKey.create(path)
    path.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        DeviceKey.open(path)


@pytest.mark.parametrize(
    "uri", ["pkcs11:object=a?pin-value=1234", "pkcs11:token=t", "pkcs11:x=1234"]
)
def test_a_bad_uri_is_not_repeated(uri):
    with pytest.raises(InputError) as caught:
        DeviceKey.open(uri)
    assert "1234" not in str(caught.value)


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    if not (MODULES and shutil.which("softhsm2-util")):
        pytest.skip("SoftHSM is not installed; on Debian it is the package softhsm2")
    folder = tmp_path_factory.mktemp("tokens")
    (folder / "conf").write_text(f"directories.tokendir = {folder}\n")
    os.environ["SOFTHSM2_CONF"] = str(folder / "conf")
    options = "--init-token --free --label test --so-pin 5678 --pin 1234"
    subprocess.run(["softhsm2-util", *options.split()], check=True, capture_output=True)
    return f"pkcs11:token=test;object={{}}?module-path={MODULES[0]}".format


def test_a_token_serves_several_threads_and_keeps_its_key(uri, scheme, people):
    import pkcs11

    made = DeviceKey.create(uri("threads"), pin="1234")
    opened = DeviceKey.open(uri("threads"), pin="1234")
    enrolled = [scheme.enroll(own[:3], device_key=made) for own in people]
    with ThreadPoolExecutor(8) as pool:
        keys = pool.map(
            lambda pair, own: scheme.verify(pair[1], own[3], device_key=opened), enrolled, people
        )
        assert list(keys) == [key for key, _ in enrolled]
    with pytest.raises(pkcs11.AttributeSensitive):
        made._mac.__self__._key[pkcs11.Attribute.VALUE]


def test_each_fault_of_a_token_is_named_and_is_not_no_match(uri):
    DeviceKey.create(uri("faults"), pin="1234")
    for place, pin, message in [
        (uri("faults"), "9999", "PIN is wrong"),
        (uri("faults"), None, "needs its PIN"),
        (uri("absent"), "1234", "no secret key 'absent'"),
        (uri("faults").replace("=test", "=other"), "1234", "No token that matches token=other"),
        ("pkcs11:object=a?module-path=/absent.so", "1234", "cannot be started"),
    ]:
        with pytest.raises(InputError, match=message):
            DeviceKey.open(place, pin=pin)
    with pytest.raises(InputError, match="already has a key"):
        DeviceKey.create(uri("faults"), pin="1234")


@pytest.mark.parametrize("in_token", [False, True])
def test_the_commands(cli, scheme, people, tmp_path, monkeypatch, request, in_token):
    monkeypatch.chdir(tmp_path)
    scheme.save("scheme")
    np.save("own", people[0])
    Path("pin").write_text("1234\n")
    place = [request.getfixturevalue("uri")("cli"), "--pin-file", "pin"] if in_token else ["device"]
    assert [cli("device-key", *place).status for _ in range(2)] == [0, 2]
    factors = "--context", "alice", "--device-key", *place
    assert cli("enroll", "scheme", "own.npy", "-o", "r", "--key-out", "a", *factors).status == 0
    assert cli("verify", "scheme", "r", "own.npy", "--key-out", "b", *factors).status == 0
    assert Path("a").read_bytes() == Path("b").read_bytes()
    without = cli("verify", "scheme", "r", "own.npy", "--context", "alice")
    assert (without.status, "give --device-key" in without.err) == (3, True)
