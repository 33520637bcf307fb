import base64
import hashlib
import hmac
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from unbraid import DeviceKey, InputError, NoMatch, Record, WrongDeviceKey

DEVICE = DeviceKey.from_bytes(bytes(range(32)))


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


def test_the_device_key_hears_nothing_of_the_passphrase_or_context(scheme, people):
    class Log(list):
        def mac(self, message):
            self.append(message)
            return DEVICE.mac(message)

    log = Log()
    record = scheme.enroll(people[0, :3], device_key=log, passphrase="one", context="alice")[1]
    wrong = {"passphrase": "two", "context": "bob"}
    with pytest.raises(NoMatch) as caught:
        scheme.verify(record, people[0, 3], device_key=log, **wrong)
    assert type(caught.value) is NoMatch
    question = b"unbraid/3/device" + scheme.fingerprint + record.salt
    assert log == 2 * [hashlib.sha256(question).digest()]
    with pytest.raises(WrongDeviceKey):
        scheme.verify(record, people[1, 3], device_key=DeviceKey.from_bytes(bytes(32)), **wrong)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_claiming_a_device_key_does_not_make_a_record_open(scheme, people, version):
    record = scheme.enroll(people[0, :3], device_key=False)[1]
    forged = replace(record, version=version, has_device_key=True)
    with pytest.raises(NoMatch):
        scheme.verify(forged, people[0, 3], device_key=DEVICE)


@pytest.mark.parametrize("factors", [{}, {"context": "alice"}, {"device_key": None}])
def test_enrolment_needs_a_second_factor(scheme, people, factors):
    with pytest.raises(InputError, match=r"(?s)DeviceKey.create.*passphrase.*device_key=False"):
        scheme.enroll(people[0, :3], **factors)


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


@pytest.fixture
def door(cli, scheme, people, tmp_path, monkeypatch):
    """Runs `enroll` or `verify` on a record's name, in a folder that has the key `device`."""
    monkeypatch.chdir(tmp_path)
    scheme.save("scheme")
    np.save("own", people[0])
    DeviceKey.create("device")

    def run(command, record, *options):
        files = ["own.npy", "-o", record] if command == "enroll" else [record, "own.npy"]
        return cli(command, "scheme", *files, *options)

    return run


def test_the_commands(cli, door):
    assert [cli("device-key", "new").status for _ in range(2)] == [0, 2]
    factors = "--context", "alice", "--device-key", "new"
    assert door("enroll", "r", "--key-out", "a", *factors).status == 0
    assert door("verify", "r", "--key-out", "b", *factors).status == 0
    assert Path("a").read_bytes() == Path("b").read_bytes()
    without = door("verify", "r", "--context", "alice")
    assert (without.status, "give --device-key" in without.err) == (3, True)
    wrong = door("verify", "r", "--context", "alice", "--device-key", "device")
    assert (wrong.status, wrong.err.partition(":")[0]) == (3, "The device key is wrong")
    assert door("verify", "r", *factors, "--no-device-key").status == 2


def test_enrolling_with_no_factor_gives_the_cure_and_makes_nothing(door):
    before = set(Path().iterdir())
    done = door("enroll", "r", "--context", "alice")
    assert done.status == 2
    for cure in ("unbraid device-key ", "--device-key ", "--passphrase-file", "--no-device-key"):
        assert cure in done.err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("way", ["option", "variable", "credential"])
def test_a_door_with_a_key_opens_no_record_without_it(door, monkeypatch, way):
    Path("phrase").write_text("the forger's own")
    door("enroll", "forged", "--no-device-key")
    door("enroll", "forged with a phrase", "--passphrase-file", "phrase")
    options = ["--device-key", "device"] if way == "option" else []
    if way == "variable":
        monkeypatch.setenv("UNBRAID_DEVICE_KEY", "device")
    if way == "credential":
        Path("credentials").mkdir()
        Path("device").rename("credentials/unbraid-device-key").chmod(0o440)
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(Path("credentials").absolute()))
    assert door("enroll", "r", *options).status == door("verify", "r", *options).status == 0
    assert Record.load("r").has_device_key
    assert door("verify", "r", "--no-device-key").status == 3
    refused = door("verify", "forged", *options)
    assert (refused.status, "--no-device-key" in refused.err) == (3, True)
    phrase = "--passphrase-file", "phrase"
    assert door("verify", "forged with a phrase", *phrase, *options).status == 3
    assert door("verify", "forged", "--no-device-key").status == 0


def test_a_key_that_is_named_but_unusable_is_never_passed_over(door, monkeypatch):
    door("enroll", "open", "--no-device-key")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", ".")
    assert door("verify", "open").status == 0
    Path("unbraid-device-key").symlink_to("absent")
    assert door("verify", "open").status == 2
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", "absent")
    assert door("verify", "open").status == door("enroll", "r").status == 2
    assert not Path("absent").exists()
    assert door("enroll", "r", "--device-key", "device").status == 0
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", "device")
    assert "named twice" in door("enroll", "device", "--force").err


@pytest.mark.parametrize("encode", [bytes.hex, lambda secret: base64.b64encode(secret).decode()])
def test_a_key_that_is_given_for_its_file_is_not_shown(door, monkeypatch, encode):
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", text := encode(bytes(range(100, 132))))
    outcome = door("enroll", "r")
    assert (outcome.status, "not the key itself" in outcome.err) == (2, True)
    assert text[:8] not in outcome.err


@pytest.mark.parametrize(("folder", "mode"), [("elsewhere", 0o440), (".", 0o444), (".", 0o460)])
def test_only_a_credential_may_be_read_by_its_group(door, monkeypatch, folder, mode):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", folder)
    Path("device").chmod(mode)
    with pytest.raises(InputError, match="Others have access"):
        DeviceKey.open("device")
