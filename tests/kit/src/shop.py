"""A small shop: ten times a second it takes an order, logs it and saves an upload. Then it prints the number."""

import itertools
import os
import sqlite3
import time

os.makedirs("uploads", exist_ok=True)
database = sqlite3.connect("app.db", isolation_level=None, timeout=30)
database.execute("pragma journal_mode = wal")
database.execute("create table if not exists orders (number integer primary key)")
with open("app.log", "a", buffering=1) as log:
    for number in itertools.count(1):
        database.execute("insert into orders values (?)", (number,))
        print("order", number, file=log)
        with open(f"uploads/receipt-{number}.txt", "w") as upload:
            print(number, file=upload)
        print(number, flush=True)
        if os.path.exists(os.environ["SHOP_CLOSES"]):
            break
        time.sleep(0.1)
database.close()
