"""What upkeep has made from what, as ids alone.

It is why a second run changes nothing, and why a product that someone deleted or rejected is not made again. When a
source is shredded its product's rows go, so the next run starts afresh on the sources that are left.
"""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Column, Index, Table, Text, bindparam, delete, select

from memwarden.database import MEMORY, Transaction, among, insert_new
from memwarden.errors import Conflict
from memwarden.stores.reading import Reader

UPKEEP_DONE = Table(
    "upkeep_done",
    MEMORY,
    Column("source", Text, primary_key=True),
    Column("job", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    Index("upkeep_done_by_product", "product"),
    sqlite_with_rowid=False,
)
_D = UPKEEP_DONE.c
_ADD = insert_new(UPKEEP_DONE)
_OF_SOURCES = select(_D.source, _D.job, _D.product).where(among(_D.source, "ids"))
_OF_PRODUCTS = select(_D.source, _D.product).where(
    among(_D.product, "ids"), _D.job == bindparam("name")
)
_DROP_SOURCES, _DROP_PRODUCTS = (
    delete(UPKEEP_DONE).where(among(one, "ids")) for one in (_D.source, _D.product)
)


def jobs_on(reader: Reader, ids: Collection[str]) -> set[tuple[str, str]]:
    """(source, job) for each job that has used one of these memories."""
    return {(source, job) for source, job, _ in reader.all(_OF_SOURCES, ids=list(ids))}


def is_done(reader: Reader, job: str, sources: Collection[str], *, reusable: bool = False) -> bool:
    """Whether the job has used any of the sources or, if they are `reusable`, made something from them alone."""
    products = {
        product for _, name, product in reader.all(_OF_SOURCES, ids=list(sources)) if name == job
    }
    if not products or not reusable:
        return bool(products)
    used: dict[str, set[str]] = defaultdict(set)
    for source, product in reader.all(_OF_PRODUCTS, ids=list(products), name=job):
        used[product].add(source)
    return any(earlier.issubset(sources) for earlier in used.values())


def record(
    tx: Transaction, job: str, product: str, sources: Collection[str], *, reusable: bool = False
) -> None:
    """Call it after the product is stored: its partition's lock then keeps two runs from both making it."""
    if is_done(tx, job, sources, reusable=reusable):
        raise Conflict("Another run of upkeep has done this already.")
    tx.run_many(_ADD, ({"source": source, "job": job, "product": product} for source in sources))


def forget(tx: Transaction, shredded: Collection[str], surviving: Collection[str]) -> None:
    """`surviving` are products that outlive the loss of a source."""
    if products := {product for _, _, product in tx.all(_OF_SOURCES, ids=list(shredded))}:
        tx.run(_DROP_PRODUCTS, ids=list(products.difference(surviving)))
        tx.run(_DROP_SOURCES, ids=list(shredded))
