"""Accounts payable: invoices come in over HTTP, and a second person approves each payment."""

from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from books import open_books
from fastapi import APIRouter, Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from orchestrator import Conflict, Context, Forbidden, InputError, NotFound, Orchestrator, Run

HERE = Path(__file__).parent
SHOWN = {"run_id", "by", "status", "answer"}  # not `pending`, where a question may name another user's run
routes = APIRouter()


def create_app(**options) -> FastAPI:
    """Its data is kept in the working directory. Tests pass `model`, `capabilities` and `clock`."""
    engine = create_engine("sqlite:///books.db", connect_args={"timeout": 30})

    def session_for(context: Context):
        with Session(engine, info={"user": context.user}) as session:
            yield session

    @asynccontextmanager
    async def lifespan(app: FastAPI):
        open_books(engine)
        config, journal = HERE / "orchestrator.toml", "sqlite:///journal.db"
        async with Orchestrator(config=config, database_url=journal, deps=session_for, **options) as desk:
            await desk.recover()
            yield {"desk": desk}
        engine.dispose()

    app = FastAPI(title="Payables", lifespan=lifespan, exception_handlers={InputError: refuse})
    app.include_router(routes)
    return app


def refuse(request: Request, error: InputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, {Forbidden: 403, NotFound: 404, Conflict: 409}.get(type(error), 400))


class User(NamedTuple):
    name: str
    approves: bool


def signed_in(x_user: Annotated[str, Header()], x_role: Annotated[str, Header()] = "") -> User:
    """A STAND-IN FOR SIGN-IN: it believes whatever the headers say. Replace it with your own."""
    return User(x_user, x_role == "approver")


def the_desk(request: Request) -> Orchestrator:
    return request.state.desk


Me = Annotated[User, Depends(signed_in)]
Desk = Annotated[Orchestrator, Depends(the_desk)]


def approvers_only(me: Me) -> None:
    if not me.approves:
        raise HTTPException(403, "This is for approvers.")


async def own_run(run_id: str, me: Me, desk: Desk) -> Run:
    run = await desk.get(run_id)
    if run.by != me.name:
        raise HTTPException(404, "You submitted no such invoice.")
    return run


@routes.post("/invoices", status_code=202, response_model_include=SHOWN)
async def submit(
    text: Annotated[str, Body(media_type="text/plain")],
    me: Me,
    desk: Desk,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Run:
    return await desk.submit(text, plan=HERE / "plan.json", user=me.name, key=idempotency_key)


@routes.get("/invoices/{run_id}", response_model_include=SHOWN)
async def show(run: Annotated[Run, Depends(own_run)], desk: Desk, wait: bool = False) -> Run:
    return await desk.get(run.run_id, wait=30) if wait else run


@routes.get("/invoices/{run_id}/events", response_class=EventSourceResponse)
async def progress(run: Annotated[Run, Depends(own_run)], desk: Desk, last_event_id: Annotated[int, Header()] = 0):
    async for event in desk.events(run.run_id, after=last_event_id):
        # Never `payload` or `summary`, which quote prompts and replies.
        yield ServerSentEvent(id=str(event.seq), data={"kind": event.kind, "task": event.task})


@routes.get("/approvals", dependencies=[Depends(approvers_only)])
def inbox(desk: Desk):
    return desk.records.inbox()


@routes.post("/approvals/{question}/{verdict}", dependencies=[Depends(approvers_only)], response_model_include=SHOWN)
async def decide(question: str, verdict: Literal["approve", "deny"], me: Me, desk: Desk, comment: str = "") -> Run:
    settle = desk.approve if verdict == "approve" else desk.deny
    return await settle(question, user=me.name, comment=comment)


@routes.get("/payments", dependencies=[Depends(approvers_only)], response_model_include=SHOWN)
def paid_by(supplier: str, invoice: str, desk: Desk) -> Run:
    for run in desk.records.runs(action="pay", params={"supplier": supplier, "invoice": invoice}, outcome="made"):
        return run
    raise HTTPException(404, "No run paid that invoice.")
