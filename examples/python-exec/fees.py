"""Takes the fee off each order. Tranche reads the orders, writes the results and keeps the checkpoint."""

import json
import os
import sys
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

RATE = Decimal(os.environ["TRANCHE_PARAM_RATE"])


def process(order: dict[str, Any]) -> dict[str, Any] | None:
    amount = Decimal(order["amount"])
    if amount == 0:
        return None
    if amount < 0:
        return {"$error": "the amount is negative"}
    fee = (amount * RATE).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return {"order_id": order["id"], "fee": str(fee), "net": str(amount - fee)}


for line in sys.stdin:
    print(json.dumps(process(json.loads(line))))
