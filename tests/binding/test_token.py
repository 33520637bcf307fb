"""Device keys in SoftHSM. Each test has tokens of its own, in a temporary folder."""

import ctypes
import getpass
import hmac
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pkcs11
import pytest
from pkcs11 import Attribute, KeyType, ObjectClass, TokenFlag

from unbraid import DeviceKey, InputError, Store
from unbraid.binding.device_key import token as token_module

MODULES = [
    *Path("/usr/lib").glob("softhsm/libsofthsm2.so"),
    *Path("/usr/lib64").glob("libsofthsm2.so"),
]
pytestmark = pytest.mark.skipif(
    not (MODULES and shutil.which("softhsm2-util")),
    reason="SoftHSM is not installed; on Debian it is the package softhsm2",
)
PIN = "1234"


def uri(label, token="test"):
    return f"pkcs11:token={token};object={label}?module-path={MODULES[0]}"


def restart():
    pkcs11.lib(str(MODULES[0])).reinitialize()


def add_token(label):
    options = f"--init-token --free --label {label} --so-pin 5678 --pin {PIN}"
    subprocess.run(["softhsm2-util", *options.split()], check=True, capture_output=True)
    restart()


def host(token="test", **login):
    """A session of the program around unbraid."""
    return pkcs11.lib(str(MODULES[0])).get_token(token_label=token).open(rw=True, **login)


def imported(label, token="test", **attributes):
    """Put in a key whose secret is known, and return its MAC of b"x"."""
    secret = f"{token} {label}".encode().ljust(32)
    template = {
        "CLASS": ObjectClass.SECRET_KEY, "KEY_TYPE": KeyType.GENERIC_SECRET, "TOKEN": True,
        "LABEL": label, "VALUE": secret, "SIGN": True, "EXTRACTABLE": False, **attributes,
    }  # fmt: skip
    with host(token, user_pin=PIN) as session:
        session.create_object({Attribute[name]: value for name, value in template.items()})
    return hmac.digest(secret, b"x", "sha256")


@pytest.fixture(autouse=True)
def configuration(tmp_path, monkeypatch):
    (tmp_path / "tokens").mkdir()
    (path := tmp_path / "conf").write_text(f"directories.tokendir = {tmp_path / 'tokens'}\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(path))
    monkeypatch.chdir(tmp_path)
    add_token("test")
    yield path
    pkcs11.lib(str(MODULES[0])).finalize()


@contextmanager
def disguised(monkeypatch, *, without=0, plus=0, refusal=None):
    """Give the token flags or a refusal that SoftHSM never has. Yields the PINs that are tried."""
    find, tried = token_module._token, []

    class Token:
        def __init__(self, *arguments):
            self.real = find(*arguments)
            self.flags = TokenFlag(self.real.flags & ~without | plus)

        def open(self, **options):
            if "user_pin" in options:
                tried.append(options["user_pin"])
                if refusal:
                    raise refusal
            return self.real.open(**options)

    with monkeypatch.context() as patch:
        patch.setattr(token_module, "_token", Token)
        yield tried


def test_a_token_serves_several_threads_and_keeps_its_key(scheme, people):
    made, opened = DeviceKey.create(uri("a"), pin=PIN), DeviceKey.open(uri("a"), pin=PIN)
    enrolled = [scheme.enroll(own[:3], device_key=made) for own in people[:8]]
    with ThreadPoolExecutor(4) as pool:
        keys = pool.map(
            lambda pair, own: scheme.verify(pair[1], own[3], device_key=opened), enrolled, people
        )
        assert list(keys) == [key for key, _ in enrolled]
    with host(user_pin=PIN) as session, pytest.raises(pkcs11.AttributeSensitive):
        session.get_key(label="a")[Attribute.VALUE]


def test_each_fault_is_named_and_is_not_no_match():
    DeviceKey.create(uri("a"), pin=PIN)
    imported("loose", EXTRACTABLE=True)
    imported("mute", SIGN=False)
    for place, pin, message in [
        (uri("a"), "9999", "PIN is wrong"),
        (uri("a"), None, "needs its PIN"),
        (uri("absent"), PIN, "no secret key 'absent'"),
        (uri("loose"), PIN, "is extractable"),
        (uri("mute"), PIN, "not allowed to sign"),
        (uri("a", "other"), PIN, "No token that matches token=other"),
        ("pkcs11:object=a?module-path=/absent.so", PIN, "cannot be started"),
        ("pkcs11:object=a?module-path=./libsofthsm2.so", PIN, "absolute path"),
        ("pkcs11:object=a?module-path=libsofthsm2.so", PIN, "absolute path"),
    ]:
        with pytest.raises(InputError, match=message):
            DeviceKey.open(place, pin=pin)
    for pin, message in [(PIN, "already has a key"), (None, "needs its PIN")]:
        with pytest.raises(InputError, match=message):
            DeviceKey.create(uri("a"), pin=pin)


def test_after_a_restart_each_key_still_signs_as_itself():
    add_token("other")
    names = [("a", "test"), ("b", "test"), ("a", "other")]
    pairs = [(imported(*name), DeviceKey.open(uri(*name), pin=PIN)) for name in names]
    for order in (pairs[::-1], pairs, pairs[1:] + pairs[:1]):
        restart()
        assert all(key.mac(b"x") == expected for expected, key in 2 * order)


def test_another_token_of_the_same_name_is_not_taken_for_it():
    key = DeviceKey.create(uri("a"), pin=PIN)
    shutil.rmtree(next(Path("tokens").iterdir()))
    add_token("test")
    imported("a")
    with pytest.raises(InputError, match="No token that matches"):
        key.mac(b"x")


@pytest.mark.parametrize("refusal", [None, pkcs11.GeneralError])
def test_a_failed_login_is_not_repeated(monkeypatch, refusal):
    key = DeviceKey.create(uri("a"), pin=PIN)
    with host(user_pin=PIN) as session:
        session.set_pin(PIN, "4321")
    with disguised(monkeypatch, refusal=refusal) as tried:
        for _ in range(3):
            with pytest.raises(InputError, match="GeneralError" if refusal else "PIN is wrong"):
                key.mac(b"x")
    assert tried == [PIN]


def test_a_token_that_was_pulled_during_a_login_serves_again(monkeypatch):
    expected, key = imported("a"), DeviceKey.open(uri("a"), pin=PIN)
    with disguised(monkeypatch, refusal=pkcs11.DeviceRemoved), pytest.raises(InputError):
        key.mac(b"x")
    assert key.mac(b"x") == expected


def test_the_last_try_is_never_spent(monkeypatch):
    with (
        disguised(monkeypatch, plus=TokenFlag.USER_PIN_FINAL_TRY) as tried,
        pytest.raises(InputError, match="would lock"),
    ):
        DeviceKey.open(uri("a"), pin=PIN)
    assert not tried


@pytest.mark.parametrize("pin", [PIN, None])
def test_a_host_that_is_logged_in_stays_so(pin):
    with host(user_pin=PIN) as session:
        answer = DeviceKey.create(uri("a"), pin=pin).mac(b"x")
        assert DeviceKey.open(uri("a"), pin=pin).mac(b"x") == answer
        own = session.get_key(label="a")
        assert own.sign(b"x", mechanism=pkcs11.Mechanism.SHA256_HMAC) == answer
        assert own[Attribute.PRIVATE]


def test_a_key_that_needs_no_login_needs_no_pin(monkeypatch):
    expected = imported("a", PRIVATE=False)
    assert DeviceKey.open(uri("a")).mac(b"x") == expected
    no_pin = TokenFlag.LOGIN_REQUIRED | TokenFlag.USER_PIN_INITIALIZED
    with disguised(monkeypatch, without=no_pin) as tried:
        assert DeviceKey.open(uri("a"), pin=PIN).mac(b"x") == expected
    assert not tried


def test_a_token_that_has_no_pin_makes_and_uses_a_key():
    # softhsm2-util always sets a PIN, and python-pkcs11 cannot initialise a token.
    free = ctypes.c_ulong(pkcs11.lib(str(MODULES[0])).get_slots()[-1].slot_id)
    initialise = ctypes.CDLL(str(MODULES[0])).C_InitToken
    assert initialise(free, b"5678", ctypes.c_ulong(4), b"open".ljust(32)) == 0
    answer = DeviceKey.create(uri("a", "open")).mac(b"x")
    restart()
    assert DeviceKey.open(uri("a", "open")).mac(b"x") == answer
    with pytest.raises(InputError, match="has no PIN"):
        DeviceKey.open(uri("a", "open"), pin=PIN)


@pytest.mark.parametrize(
    ("only", "message"),
    [("CKM_SHA256_HMAC", "cannot generate"), ("CKM_GENERIC_SECRET_KEY_GEN", "cannot do HMAC")],
)
def test_create_says_what_the_token_lacks(configuration, only, message):
    configuration.write_text(f"{configuration.read_text()}slots.mechanisms = {only}\n")
    script(f"""
try:
    DeviceKey.create({uri("a")!r}, pin="{PIN}")
    sys.exit("It was made.")
except InputError as error:
    assert {message!r} in str(error), error
""")
    with host(user_pin=PIN) as session:
        assert not list(session.get_objects())


def script(text, *arguments):
    start = "import ctypes, os, sys\nfrom unbraid import DeviceKey, InputError\n"
    done = subprocess.run(
        [sys.executable, "-c", start + text, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_host_may_have_started_the_module_by_other_means():
    shown = script(f"""
module, session = ctypes.CDLL("{MODULES[0]}"), ctypes.c_ulong()
slots, count = (ctypes.c_ulong * 8)(), ctypes.c_ulong(8)
assert module.C_Initialize(None) == module.C_GetSlotList(1, None, ctypes.byref(count)) == 0
assert module.C_GetSlotList(1, slots, ctypes.byref(count)) == 0
slot, serial = ctypes.c_ulong(slots[0]), ctypes.c_ulong(4)
assert module.C_OpenSession(slot, serial, None, None, ctypes.byref(session)) == 0
assert module.C_Login(session, ctypes.c_ulong(1), b"{PIN}", ctypes.c_ulong(4)) == 0
DeviceKey.create({uri("a")!r}, pin="{PIN}")
print(DeviceKey.open({uri("a")!r}).mac(b"x").hex())
assert module.C_Logout(session) == 0
""")
    restart()
    assert shown.strip() == DeviceKey.open(uri("a"), pin=PIN).mac(b"x").hex()


# SoftHSM with C_Initialize and C_Finalize, the first two entries of its table, made to report.
SPY = """
#include <dlfcn.h>
#include <stdio.h>
typedef unsigned long (*call)(void *);
static struct table { char version[2]; call calls[68]; } *real, own;
static unsigned long start(void *x) { dprintf(1, "initialise\\n"); return real->calls[0](x); }
static unsigned long end(void *x) { dprintf(1, "finalise\\n"); return real->calls[1](x); }
unsigned long C_GetFunctionList(struct table **list) {
    ((call)dlsym(dlopen(MODULE, RTLD_NOW), "C_GetFunctionList"))(&real);
    own = *real, own.calls[0] = start, own.calls[1] = end, *list = &own;
    return 0;
}
"""


@pytest.mark.parametrize("resets", [False, True])
def test_a_forked_child_never_finalises_its_parents_module(configuration, resets):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler for the module that watches SoftHSM")
    Path("spy.c").write_text(SPY)
    build = ["cc", "-shared", "-fPIC", f'-DMODULE="{MODULES[0]}"', "spy.c", "-o", "spy.so", "-ldl"]
    subprocess.run(build, check=True)
    expected = imported("a")
    setting = f"library.reset_on_fork = {str(resets).lower()}\n"
    configuration.write_text(configuration.read_text() + setting)
    place = uri("a").replace(str(MODULES[0]), str(Path("spy.so").absolute()))
    shown = script(f"""
key = DeviceKey.open({place!r}, pin="{PIN}")
for signs in (False, True):
    print("--", flush=True)
    if os.fork() == 0:
        sys.exit(signs and key.mac(b"x") != {expected!r})
    assert os.wait()[1] == 0
print("--", flush=True)
assert key.mac(b"x") == {expected!r}
""")
    _, idle_child, signing_child, parent = (part.split() for part in shown.split("--"))
    assert idle_child == []
    # A module that notices the fork gives the child a state of its own, which it ends.
    assert signing_child == (["initialise", "finalise"] if resets else ["initialise"])
    assert parent == ["finalise"]


def test_the_commands_ask_for_a_pin_only_where_it_is_needed(cli, scheme, people, monkeypatch):
    scheme.save("scheme")
    np.save("own", people[0])
    Path("pin").write_text(f"{PIN}\n")
    assert [cli("device-key", uri("a"), "--pin-file", "pin").status for _ in range(2)] == [0, 2]
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", uri("a"))
    assert cli("enroll", "scheme", "own.npy", "-o", "r", "--pin-file", "pin").status == 0
    assert "--pin-file" in cli("verify", "scheme", "r", "own.npy").err
    imported("public", PRIVATE=False)
    assert cli("enroll", "scheme", "own.npy", "-o", "p", "--device-key", uri("public")).status == 0
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(getpass, "getpass", lambda _: PIN)
    assert cli("verify", "scheme", "r", "own.npy").status == 0


def test_a_store_moves_to_a_token_and_back_and_tells_when_it_has_gone(cli, scheme, people):
    file, token = DeviceKey.create("file.key"), DeviceKey.create(uri("a"), pin=PIN)
    key, _ = Store.create("db", scheme, device_key=file).enroll("alice", people[0, :3])
    rotation = "store", "rotate", "db", uri("a"), "--device-key", "file.key"
    assert "give --new-pin-file" in cli(*rotation).err
    Path("pin").write_text(PIN)
    assert cli(*rotation, "--new-pin-file", "pin").status == 0

    store = Store.open("db", device_key=token)
    assert store.unlock("alice", people[0, 4]) == key
    shutil.move("tokens", "unplugged")
    Path("tokens").mkdir()
    restart()
    for user in ("alice", "nobody"):
        with pytest.raises(InputError, match="No token"):
            store.unlock(user, people[0, 4])
    Path("unplugged").replace("tokens")
    restart()
    store.rotate(file)
    assert store.unlock("alice", people[0, 4]) == key
