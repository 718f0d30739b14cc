import os
import shutil
import signal
import traceback
from contextlib import closing
from itertools import count
from pathlib import Path

from sqlalchemy import select

from memwarden.database import MEMORY, VAULT, Database
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.actions.admin.backup import back_up, restore, restoring
from memwarden.gateway.settings import Settings
from memwarden.keyvault import FileCustody, Vault
from memwarden.keyvault.tables import EPOCHS
from memwarden.stores import notes, reading

PHONE = "555-123-4567"
# What an opened record of Ann's, of the deleted memory, or with a mention of Ann would show.
GONE = ("allergic", "mistake", PHONE, "zebrafinch")


def populate(site):
    """Ann will be erased and one of Bob's memories deleted.

    The detector finds Ann's number, but not her alias.
    """
    write = site.trusted.remember
    ids = {
        "ann": write("She is allergic to nuts", subjects=["ann"]).id,
        "both": write("Both are allergic to cats", subjects=["ann", "bob"]).id,
        "deleted": write("This was a mistake", subjects=["bob"]).id,
        "mention": write(f"His sister is on {PHONE}", subjects=["bob"]).id,
        "missed": write("He plays chess with zebrafinch", subjects=["bob"]).id,
        "bob": write("His number is 555-987-6543", subjects=["bob"]).id,
        "nobody": write("The office closes at five", subjects=[]).id,
    }
    site.trusted.recall("who is zebrafinch?", subject="bob")
    return ids


def erase(site, subject="ann", identifiers=(PHONE, "zebrafinch"), **fields):
    return site.officer.call(
        "POST /v1/erasures", subject=subject, identifiers=list(identifiers), **fields
    )


def erase_and_delete(site, ids):
    site.trusted.forget(ids["deleted"])
    return erase(site)


def receipt(site, erasure, **fields):
    return site.officer.call("GET /v1/erasures/{id}", id=erasure["id"], **fields)


def texts(site, ids):
    found = {}
    for name, memory_id in ids.items():
        try:
            found[name] = site.trusted.get(memory_id, reveal=True).text
        except NotFound:
            continue
    return found


SURVIVORS = {
    "mention": "His sister is on {{ERASED}}",
    "missed": "He plays chess with {{ERASED}}",
    "bob": "His number is 555-987-6543",
    "nobody": "The office closes at five",
}


def all_that_opens(memory, vault):
    """Everything that this vault opens of this memory database, past every check that a gateway
    makes.
    """
    records, rows = reading.page(memory, ("", 0)), notes.page(memory, "")
    keys = vault.records.open({row.key_id: row.handles for row in (*records, *rows)})
    opened = [row.open(keys[row.key_id][0]).body.decode() for row in records if row.key_id in keys]
    opened += [row.open(keys[row.key_id][0]) for row in rows if row.key_id in keys]
    return str([opened, [value.spelling for _, values in keys.values() for value in values()]])


def leaks(memory, vault):
    opened = all_that_opens(memory, vault)
    return [word for word in GONE if word in opened]


def leaks_of_copies(memory_file, vault_file, keys, scratch):
    """The same for files, with every epoch whose key file is gone taken out of the vault's way."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    copies = [Path(shutil.copy(file, scratch)) for file in (memory_file, vault_file)]
    with (
        closing(Database(copies[0], MEMORY)) as memory,
        closing(Database(copies[1], VAULT)) as database,
    ):
        for epoch in database.column(select(EPOCHS.c.epoch)):
            if not (keys / f"root-{epoch}.key").exists():
                database.write(
                    lambda tx, epoch=epoch: tx.run(EPOCHS.delete().where(EPOCHS.c.epoch == epoch))
                )
        try:
            return leaks(memory, Vault(database, FileCustody(keys), create=False))
        except Unavailable:
            return []


def backup(site, name="backup"):
    back_up(site.services, site.folder.parent / name)
    return site.folder.parent / name


def restore_closed(site, source, **options):
    settings = Settings.load(site.folder, **site.settings)
    return restore(site.folder, settings, source, lambda _: None, clock=site.clock, **options)


def restore_site(site, source, **options):
    site.close()
    try:
        return restore_closed(site, source, **options)
    finally:
        site.open()


def retire(site, name="newest"):
    site.admin.call("POST /v1/vault/rotate")
    newest = backup(site, name)
    site.admin.call("POST /v1/vault/retire")
    return newest


def killed_at(step, work):
    """Run `work` in a forked process that gets SIGKILL after its nth durable change, and say
    whether it did.
    """
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL), "the process failed before it was killed"
        return code != 0
    left, in_scratch = [step], count()

    def counted(function):
        def call(*arguments, **options):
            result = function(*arguments, **options)
            if (
                restoring.SCRATCH in str(getattr(arguments[0], "path", arguments[0]))
                and next(in_scratch) % 25
            ):
                # a second run throws the scratch copy away, so a few of its steps stand for all
                return result
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    try:
        for owner, name in (
            (Database, "write"),
            (restoring, "copy_tables"),
            (Path, "unlink"),
            (os, "fsync"),
        ):
            setattr(owner, name, counted(getattr(owner, name)))
        work()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)
