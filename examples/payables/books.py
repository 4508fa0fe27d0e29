"""The application's own tables."""

import csv
from datetime import date
from decimal import Decimal
from pathlib import Path

from sqlalchemy import Engine, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    number: Mapped[str] = mapped_column(primary_key=True)
    supplier: Mapped[str]
    amount: Mapped[Decimal]
    days: Mapped[int]


class Payment(Base):
    __tablename__ = "payments"
    __table_args__ = (UniqueConstraint("supplier", "invoice"),)
    order: Mapped[str] = mapped_column(primary_key=True)
    supplier: Mapped[str]
    invoice: Mapped[str]
    amount: Mapped[Decimal]
    due: Mapped[date]
    run_id: Mapped[str]
    submitted_by: Mapped[str]
    approved_by: Mapped[str]


def open_books(engine: Engine) -> None:
    """Make the tables, with the sample orders."""
    Base.metadata.create_all(engine)
    with Path(__file__).with_name("orders.csv").open() as rows, Session(engine) as session, session.begin():
        for row in csv.DictReader(rows):
            session.merge(Order(**row))
