from hermes_tools import ToolError, tool

TOTALS = {"A-100": "120.50", "A-101": "87.00"}


@tool(name="billing.invoice_total", effect="read")
def invoice_total(number: str) -> dict:
    """The total of an invoice.

    Args:
        number: The invoice's number, such as A-100.
    """
    if number not in TOTALS:
        raise ToolError(f"There is no invoice {number!r}.")
    return {"number": number, "total": TOTALS[number], "currency": "EUR"}
