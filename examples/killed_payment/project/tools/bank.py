import os
import time

from hermes_tools import tool


@tool(timeout=60)
def pay(supplier: str, euros: int) -> dict:
    """Pay a supplier. It has no guard of its own against being called twice."""
    with open("payments.txt", "a", encoding="utf-8") as ledger:
        ledger.write(f"{euros} euros to {supplier}\n")
    while not os.path.exists("bank-confirms"):  # the money has gone, and the answer has not
        time.sleep(0.05)
    return {"receipt": "R-1001"}
