"""The database's tables. A change here needs a migration."""

from sqlalchemy import Double, Index, Table
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class BaseRow(SQLModel, registry=registry()):
    """Its own registry keeps these tables out of a host application's SQLModel metadata."""


class RunRow(BaseRow, table=True):
    """An index and a lock. The truth is in the messages."""

    __tablename__ = "orchestrator_runs"
    __table_args__ = (
        Index("orchestrator_runs_by_time", "created"),
        Index("orchestrator_runs_by_status", "status", "created"),
        Index("orchestrator_runs_by_conversation", "conversation", "created"),
        Index("orchestrator_runs_by_submitter", "submitter", "created"),
        Index("orchestrator_runs_by_due", "due"),
        Index("orchestrator_runs_by_parent", "forked_from"),
        Index("orchestrator_runs_by_project", "project", "created"),
    )
    id: str = Field(primary_key=True)
    created: str
    status: str
    conversation: str | None = None
    forked_from: str | None = None
    length: int
    head: str
    epoch: int = 0
    """Rises with each new owner."""
    leased_until: float | None = Field(default=None, sa_type=Double)
    """Seconds since 1970. Null when the run has no owner."""
    submitter: str = ""
    title: str = ""
    """The start of the request, in lower case, to search in."""
    due: float | None = Field(default=None, sa_type=Double)
    """From when a dispatcher should see that it is driven. Null if it has ended, waits, or is no server's."""
    held: str | None = None
    """Why its last owner could not start on it."""
    project: str = ""
    tenant: str = ""
    owner: str = ""
    """These three are tags, made by `Owner`."""
    private: str | None = None
    """The caller data that stays out of the messages, as `Enclosures` writes it."""


class MessageRow(BaseRow, table=True):
    __tablename__ = "orchestrator_messages"
    run_id: str = Field(primary_key=True)
    seq: int = Field(primary_key=True)
    key: str
    time: str
    sender: str
    recipient: str
    kind: str
    task: str | None = None
    parent: int | None = None
    digest: str
    previous: str
    hash: str


class PayloadRow(BaseRow, table=True):
    __tablename__ = "orchestrator_payloads"
    run_id: str = Field(primary_key=True)
    seq: int = Field(primary_key=True)
    salt: str
    body: str


class InboxRow(BaseRow, table=True):
    """An answer or a cancel, for the run's owner to chain. The key lets each question be answered once."""

    __tablename__ = "orchestrator_inbox"
    run_id: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    kind: str
    body: str
    signature: str | None = None


class SignatureRow(BaseRow, table=True):
    __tablename__ = "orchestrator_signatures"
    run_id: str = Field(primary_key=True)
    seq: int = Field(primary_key=True)
    since: int
    signature: str


class UploadRow(BaseRow, table=True):
    """A file that came with a request, which holds its digest."""

    __tablename__ = "orchestrator_uploads"
    run_id: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    content: bytes


class DeliveryRow(BaseRow, table=True):
    """A webhook that its receiver has yet to accept."""

    __tablename__ = "orchestrator_deliveries"
    __table_args__ = (
        Index("orchestrator_deliveries_by_due", "hook", "due"),
        Index("orchestrator_deliveries_by_run", "run_id"),
    )
    id: str = Field(primary_key=True)
    run_id: str
    hook: str
    """A tag of its project and its name."""
    body: str
    failures: int
    due: float = Field(sa_type=Double)


class ClaimRow(BaseRow, table=True):
    """A call's claim to a `once` side effect. The key and the number let only one of two that race take it."""

    __tablename__ = "orchestrator_claims"
    __table_args__ = (Index("orchestrator_claims_by_call", "call"),)
    key: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    call: str
    """Its run and place."""
    made: bool


CLAIMS: Table = BaseRow.metadata.tables["orchestrator_claims"]
RUNS: Table = BaseRow.metadata.tables["orchestrator_runs"]
MESSAGES: Table = BaseRow.metadata.tables["orchestrator_messages"]
PAYLOADS: Table = BaseRow.metadata.tables["orchestrator_payloads"]
INBOX: Table = BaseRow.metadata.tables["orchestrator_inbox"]
SIGNATURES: Table = BaseRow.metadata.tables["orchestrator_signatures"]
UPLOADS: Table = BaseRow.metadata.tables["orchestrator_uploads"]
DELIVERIES: Table = BaseRow.metadata.tables["orchestrator_deliveries"]
OF_A_RUN = (MESSAGES, PAYLOADS, SIGNATURES, INBOX, UPLOADS, DELIVERIES)
ITS_PAYLOAD = (PAYLOADS.c.run_id == MESSAGES.c.run_id) & (PAYLOADS.c.seq == MESSAGES.c.seq)
