"""Makes a table of sample orders in which yesterday was a bad day: `python -m examples.sales_check.make_sample`."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

ORDERS_BY_DAYS_AGO = {1: 12, 2: 21, 3: 19, 4: 20, 5: 22, 6: 18, 7: 20, 8: 20}
AMOUNT = 50


def make_sample(path: Path) -> None:
    today = date.today()  # noqa: DTZ011 - the shop's own day
    rows = [
        (str(today - timedelta(days=ago)), AMOUNT) for ago, count in ORDERS_BY_DAYS_AGO.items() for _ in range(count)
    ]
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE orders (day TEXT, amount INTEGER)")
        database.executemany("INSERT INTO orders VALUES (?, ?)", rows)


if __name__ == "__main__":
    make_sample(made := Path(__file__).with_name("sales.db"))
    print(f"Made {made}.")
