import os
from datetime import date
from typing import Annotated

import httpx
from pydantic import Field

from orchestrator import CapabilityError, capability


@capability(effect="read", normalise={"furnace": "number"})
async def furnace_readings(furnace: Annotated[int, Field(title="Furnace number")], day: date) -> dict:
    """Get one furnace's mean temperature on one day, in °C."""
    async with httpx.AsyncClient(base_url=os.environ.get("PLANT_URL", "http://127.0.0.1:8700")) as client:
        response = await client.get(f"/furnaces/{furnace}/days/{day}")
    if response.status_code == 404:
        raise CapabilityError(f"There is no furnace {furnace}. The furnaces are 1, 2 and 3.")
    return {"furnace": furnace, "day": day, **response.raise_for_status().json()}
