"""The built-in write: a report file, only inside the output folder."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from orchestrator_capabilities.capability import Capability, Output
from orchestrator_capabilities.files.own import REPORT_MARKS
from orchestrator_capabilities.files.private import write_private
from orchestrator_capabilities.functions import from_function
from orchestrator_contracts.calls import Source
from orchestrator_contracts.errors import CapabilityError


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]*(\.(md|txt))?", name):
        raise ValueError("use letters, digits, spaces, - and _, with no folder, ending in .md or .txt")
    return name if "." in name else f"{name}.md"


def mark_report(path: Path, content: bytes) -> None:
    mark = path.with_name(REPORT_MARKS) / sha256(content).hexdigest()
    mark.parent.mkdir(exist_ok=True, mode=0o700)
    if not mark.exists():
        mark.touch(mode=0o600)


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # Exclusive creation neither overwrites a file nor follows a link.
    path.touch(mode=0o600, exist_ok=False)
    try:
        mark_report(path, content)
        write_private(path, content)
    except OSError:
        path.unlink()
        raise


def report_capabilities(folder: Path) -> list[Capability]:
    def write_report(
        name: Annotated[str, Field(title="File name", max_length=80), AfterValidator(_plain_name)],
        text: Annotated[str, Field(title="Report text", min_length=1, max_length=1_000_000)],
    ) -> Output:
        """Save text as a new report file, when the user asks for one.

        Args:
            name: A plain file name that ends in .md or .txt, with no folder.
            text: The whole report.
        """
        path = folder / name
        try:
            _save(path, text.encode())
        except FileExistsError:
            raise CapabilityError(f"{path.name} exists already. Choose another name.") from None
        except OSError as error:
            raise CapabilityError(f"{path} can't be created: {error.strerror}.") from None
        return Output(f"Saved {path.name}", [Source(name="write_report", place=str(path))], operands=[])

    avoid = "To answer a question: the answer is shown without it."
    return [from_function(write_report, effect="write", avoid=avoid, category="files")]
