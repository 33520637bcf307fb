"""Keeping compiled code on disk. That only saves time, so no failure here is an error.

Numba's own cache raises where no folder can be written or the disk is full, and ignores a folder
that was filled before it became read-only, as a container's is.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.misc.appdirs import user_cache_dir


class CodeCache(caching.NullCache):
    """One function's code: loaded from any usual folder, and saved in the first that takes it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._caches: list[Any] = []
        with suppress(Exception):
            source = Path(function.__code__.co_filename).resolve()
            self._caches = [_cache_in(folder, function) for folder in _folders(source)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for cache in self._caches:
            with suppress(Exception):
                if code := cache.load_overload(signature, context):
                    return code
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        for cache in self._caches:
            with suppress(Exception):
                return _save(cache, signature, code)
        return None


def _folders(source: Path) -> list[Path]:
    own = caching.InTreeCacheLocator.get_suitable_cache_subpath(source)
    asked = vars(config)["CACHE_DIR"]
    chosen = [Path(asked, own).resolve()] if asked else []
    usual = [source.parent / "__pycache__", Path(user_cache_dir("unbraid", False), own)]
    # A user with no home has a cache in "~", which is no place.
    return chosen + [folder for folder in usual if folder.is_absolute()]


def _cache_in(folder: Path, function: Any) -> Any:
    class Locator(caching.InTreeCacheLocator):
        def get_cache_path(self) -> str:
            return str(folder)

        def ensure_cache_path(self) -> None:
            """Reading needs no writable folder."""

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = [Locator]  # noqa: RUF012

    class Cache(caching.FunctionCache):
        _impl_class: Any = Implementation

    return Cache(function)  # type: ignore[no-untyped-call]


def _save(cache: Any, signature: Any, code: Any) -> None:
    folder = Path(cache.cache_path)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        cache.save_overload(signature, code)
    except BaseException:
        # The index is written first, and would now vouch for an older version's code.
        for path in folder.glob(f"{cache._impl.filename_base}.*nb[ic]"):
            path.unlink()
        raise
