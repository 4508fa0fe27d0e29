"""The model reads an invoice. Code matches it with its order, and pays it."""

from datetime import date, timedelta
from decimal import Decimal

from books import Order, Payment
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from orchestrator import CapabilityError, Context, Specialist, capability


class Invoice(BaseModel):
    supplier: str = Field(description="The company that sent the invoice")
    invoice_number: str
    purchase_order: str = Field(description="Its number, such as PO-1234")
    total: float


clerk = Specialist("clerk", description="Reads an invoice.", instructions="Copy each field exactly.", output=Invoice)


@capability(effect="read")
def match(invoice: Invoice, context: Context) -> dict:
    """Check an invoice against its purchase order, and give the payment that is due."""
    with context.deps.begin():
        order = context.deps.get(Order, invoice.purchase_order)
        if not order or order.supplier.casefold() != invoice.supplier.casefold():
            raise CapabilityError(f"{invoice.supplier} has no order {invoice.purchase_order}.")
        if order.amount != Decimal(str(invoice.total)):
            raise CapabilityError(f"The invoice is for {invoice.total:.2f}, and {order.number} for {order.amount:.2f}.")
        due = context.now.date() + timedelta(days=order.days)
        return {"order": order.number, "supplier": order.supplier, "amount": f"{order.amount:.2f}", "due": due}


@capability(effect="write", once=["supplier", "invoice"], second_person=True)
def pay(supplier: str, invoice: str, order: str, amount: Decimal, due: date, context: Context) -> str:
    """Enter a payment in the books."""
    payment = Payment(supplier=supplier, invoice=invoice, order=order, amount=amount, due=due, run_id=context.run_id)
    payment.submitted_by, payment.approved_by = context.user, context.approver
    try:
        with context.deps.begin():
            # After a crash, this run's payment may be there already.
            if not context.deps.scalar(select(Payment).filter_by(run_id=context.run_id)):
                context.deps.add(payment)
    except IntegrityError:
        raise CapabilityError(f"{invoice} or {order} is already paid.") from None
    return f"{amount} goes to {supplier} on {due}."
