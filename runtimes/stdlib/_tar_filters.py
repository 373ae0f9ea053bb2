"""tarfile's extraction filters (PEP 706), which the official point releases have. tarfile imports this at its end."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from tarfile import TarError, TarFile, TarInfo
from typing import Any, Optional, Union

Filter = Callable[[TarInfo, str], Optional[TarInfo]]

__all__ = """AbsoluteLinkError AbsolutePathError FilterError LinkOutsideDestinationError OutsideDestinationError
    SpecialFileError data_filter fully_trusted_filter tar_filter""".split()


class FilterError(TarError):
    complaint = "{name!r} is refused"

    def __init__(self, tarinfo: TarInfo, path: str = "") -> None:
        self.tarinfo = tarinfo
        super().__init__(self.complaint.format(name=tarinfo.name, path=path))


class AbsolutePathError(FilterError):
    complaint = "member {name!r} has an absolute path"


class OutsideDestinationError(FilterError):
    complaint = "{name!r} would be extracted to {path!r}, which is outside the destination"


class SpecialFileError(FilterError):
    complaint = "{name!r} is a special file"


class AbsoluteLinkError(FilterError):
    complaint = "{name!r} is a link to an absolute path"


class LinkOutsideDestinationError(FilterError):
    complaint = "{name!r} would link to {path!r}, which is outside the destination"


def replace(self: TarInfo, *, deep: bool = True, **fields: Any) -> TarInfo:
    made = copy.deepcopy(self) if deep else copy.copy(self)
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def keep_within(folder: str, path: str, member: TarInfo, error: type[FilterError]) -> None:
    folder = os.path.realpath(folder)
    target = os.path.realpath(os.path.join(folder, path))
    if os.path.commonpath([folder, target]) != folder:
        raise error(member, target)


def fully_trusted_filter(member: TarInfo, dest_path: str) -> TarInfo:
    return member


def tar_filter(member: TarInfo, dest_path: str) -> TarInfo:
    name = member.name.lstrip("/")
    keep_within(dest_path, name, member, OutsideDestinationError)
    return replace(member, deep=False, name=name, mode=member.mode & 0o755)


def data_filter(member: TarInfo, dest_path: str) -> TarInfo:
    member, mode = tar_filter(member, dest_path), None
    if member.isreg() or member.islnk():
        mode = (member.mode if member.mode & 0o100 else member.mode & ~0o111) | 0o600
    elif not (member.isdir() or member.issym()):
        raise SpecialFileError(member)
    if member.islnk() or member.issym():
        if os.path.isabs(member.linkname):
            raise AbsoluteLinkError(member)
        start = os.path.dirname(member.name) if member.issym() else ""
        keep_within(dest_path, os.path.join(start, member.linkname), member, LinkOutsideDestinationError)
    return replace(member, deep=False, mode=mode, uid=None, gid=None, uname=None, gname=None)


NAMED: dict[str, Filter] = {"fully_trusted": fully_trusted_filter, "tar": tar_filter, "data": data_filter}


def filtered(
    archive: TarFile, members: Iterable[Any], path: str, chosen: Union[Filter, str, None]
) -> Iterator[TarInfo]:
    """The members to extract. What a filter leaves unset becomes what a new file would have."""
    chosen = chosen or archive.extraction_filter or fully_trusted_filter
    if isinstance(chosen, str) and chosen not in NAMED:
        raise ValueError(f"filter {chosen!r} not found")
    for member in members:
        try:
            given = archive.getmember(member) if isinstance(member, str) else member
            kept = (NAMED[chosen] if isinstance(chosen, str) else chosen)(given, os.fspath(path))
        except FilterError:
            if archive.errorlevel:
                raise
            continue
        if kept is not None:
            usual = {"mode": 0o755 if kept.isdir() else 0o644, "uid": 0, "gid": 0, "uname": "", "gname": ""}
            unset = {name: value for name, value in usual.items() if getattr(kept, name) is None}
            yield replace(kept, deep=False, **unset) if unset else kept
