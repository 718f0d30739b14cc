"""What upkeep has made from what, as ids alone.

It is why a second run changes nothing, and why a product that someone deleted or rejected is not
made again. When a source is shredded its product's rows go, so the next run starts afresh on the
sources that are left.
"""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Column, Index, Text, bindparam, delete, select

from memwarden.database import MEMORY, Reader, Transaction, among, insert_new, tenant_table
from memwarden.errors import Conflict

UPKEEP_DONE = tenant_table(
    "upkeep_done",
    MEMORY,
    Column("source", Text, primary_key=True),
    Column("job", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    Index("upkeep_done_by_product", "product"),
    sqlite_with_rowid=False,
)

_C = UPKEEP_DONE.c
_ADD = insert_new(UPKEEP_DONE)
_OF_SOURCES = select(_C.source, _C.job, _C.product).where(among(_C.source, "ids"))
_OF_PRODUCTS = select(_C.source, _C.product).where(
    among(_C.product, "ids"), _C.job == bindparam("name")
)
_DROP_SOURCES = delete(UPKEEP_DONE).where(among(_C.source, "ids"))
_DROP_PRODUCTS = delete(UPKEEP_DONE).where(among(_C.product, "ids"))


def jobs_on(reader: Reader, ids: Collection[str]) -> set[tuple[str, str]]:
    """(source, job) for each job that has used one of these memories."""
    return {(source, job) for source, job, _ in reader.all(_OF_SOURCES, ids=list(ids))}


def is_done(reader: Reader, job: str, sources: Collection[str], *, reusable: bool = False) -> bool:
    """Whether the job has used any of the sources.

    If they are `reusable`: whether it has made something from them alone.
    """
    products = set()
    for _, name, product in reader.all(_OF_SOURCES, ids=list(sources)):
        if name == job:
            products.add(product)
    if not products or not reusable:
        return bool(products)
    sources_of: dict[str, set[str]] = defaultdict(set)
    for source, product in reader.all(_OF_PRODUCTS, ids=list(products), name=job):
        sources_of[product].add(source)
    return any(used.issubset(sources) for used in sources_of.values())


def record(
    tx: Transaction, job: str, product: str, sources: Collection[str], *, reusable: bool = False
) -> None:
    """Call it after the product is stored, when its partition's lock keeps a second run out."""
    if is_done(tx, job, sources, reusable=reusable):
        raise Conflict("Another run of upkeep has done this already.")
    tx.run_many(_ADD, ({"source": source, "job": job, "product": product} for source in sources))


def forget(tx: Transaction, shredded: Collection[str], surviving: Collection[str]) -> None:
    """Drop the rows of shredded sources. `surviving` are products that outlive such a loss."""
    products = {product for _, _, product in tx.all(_OF_SOURCES, ids=list(shredded))}
    if products:
        tx.run(_DROP_PRODUCTS, ids=list(products.difference(surviving)))
        tx.run(_DROP_SOURCES, ids=list(shredded))
