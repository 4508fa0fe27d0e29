import json
from pathlib import Path

from orchestrator import CapabilityError, capability

TRANSFERS = json.loads((Path(__file__).parent / "shuttle.json").read_text())


@capability
def lookup_transfer(booking_id: int) -> dict:
    """Look up a booking's airport transfer with the shuttle company: driver, state, and how many minutes late it was.

    Args:
        booking_id: The booking number.
    """
    if str(booking_id) not in TRANSFERS:
        raise CapabilityError(f"No transfer for booking {booking_id}")
    return {"booking_id": booking_id, **TRANSFERS[str(booking_id)]}


@capability(effect="write")
def credit_booking(booking_id: int, amount: float, reason: str) -> str:
    """Credit money to the guest's bill for a booking.

    Args:
        booking_id: The booking number.
        amount: The amount in euros.
        reason: Why it is credited.
    """
    return f"Credited {amount} euros on booking {booking_id}"


@capability(effect="write")
def message_guest(email: str, text: str) -> str:
    """Send a message to a guest.

    Args:
        email: The guest's email address.
        text: The message.
    """
    return f"Message sent to {email}"
