import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import httpx
import pytest
from botocore.exceptions import ClientError

from memwarden.audit import Checkpoint, ship
from memwarden.audit.checkpoints import sign_checkpoint
from memwarden.audit.destinations import open_destination
from memwarden.errors import Invalid, Unavailable, VerificationFailed
from tests.audit.support import SIGNER
from tests.support.servers import free_port, program, running, wait_until

USER, PASSWORD = "test-user", "test-password"


def note(size=7, root=bytes(32), origin="memwarden.test/log/1"):
    return sign_checkpoint(Checkpoint(origin, size, root), SIGNER)


def ship_together(destination):
    with ThreadPoolExecutor(4) as pool:
        [place] = set(pool.map(lambda _: ship(note(), destination, 30), range(4)))
    return place


def test_replicas_ship_one_file_which_is_never_replaced(tmp_path):
    folder = tmp_path / "new folder"
    path = Path(ship_together(str(folder)))
    assert path == folder / "memwarden_test_log_1" / "00000000000000000007.checkpoint"
    with pytest.raises(VerificationFailed, match="rolled back or forked"):
        ship(note(root=b"x" * 32), str(folder), 30)
    later = Path(ship(note(10), str(folder), 30))
    assert sorted(path.parent.iterdir()) == [path, later]
    assert (path.read_bytes(), path.stat().st_mode & 0o222) == (note().encode(), 0)


def test_an_origin_cannot_leave_the_folder(tmp_path):
    assert (
        Path(ship(note(origin="../.."), str(tmp_path), 1)).resolve().parent.parent
        == tmp_path.resolve()
    )


def test_bad_destinations_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for destination, days in [
        ("", 1),
        ("s3://", 1),
        ("s3:/bucket", 1),
        ("gs://bucket", 1),
        ("folder", 0),
    ]:
        with pytest.raises(Invalid):
            ship(note(), destination, days)
    assert not list(tmp_path.iterdir())
    Path("file").touch()
    with pytest.raises(Unavailable, match="writable folder"):
        ship(note(), "file", 1)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(Unavailable, match=r"memwarden\[s3\]"):
        ship(note(), "s3://bucket", 1)


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("minio")
    settings = {"ROOT_USER": USER, "ROOT_PASSWORD": PASSWORD, "UPDATE": "off", "BROWSER": "off"}
    environment = {
        "HOME": str(folder),
        **{f"MINIO_{name}": value for name, value in settings.items()},
    }
    with running(
        [program("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"],
        port,
        env=environment,
    ):
        endpoint = f"http://127.0.0.1:{port}"
        wait_until(
            lambda: httpx.get(f"{endpoint}/minio/health/cluster", trust_env=False).is_success
        )
        yield endpoint


@pytest.fixture
def s3(minio, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")
    ]:
        monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": minio,
        "ACCESS_KEY_ID": USER,
        "SECRET_ACCESS_KEY": PASSWORD,
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return boto3.session.Session().client("s3", endpoint_url=minio)


def new_bucket(s3, locked=True):
    name = uuid.uuid4().hex
    s3.create_bucket(Bucket=name, ObjectLockEnabledForBucket=locked)
    return name


def test_replicas_ship_one_locked_object(s3):
    bucket = new_bucket(s3)
    key = "audit/prod/memwarden_test_log_1/00000000000000000007.checkpoint"
    assert ship_together(f"s3://{bucket}/audit/prod/") == f"s3://{bucket}/{key}"
    with pytest.raises(VerificationFailed, match="rolled back or forked"):
        ship(note(root=b"x" * 32), f"s3://{bucket}/audit/prod", 30)
    [version] = s3.list_object_versions(Bucket=bucket)["Versions"]
    stored = s3.get_object(Bucket=bucket, Key=key)
    assert (stored["Body"].read(), stored["ObjectLockMode"]) == (note().encode(), "COMPLIANCE")
    assert (
        timedelta(days=29)
        < stored["ObjectLockRetainUntilDate"] - datetime.now(UTC)
        <= timedelta(days=30)
    )
    with pytest.raises(ClientError, match="WORM"):
        s3.delete_object(Bucket=bucket, Key=key, VersionId=version["VersionId"])


def test_a_checksum_is_sent_even_where_the_variables_ask_for_none(s3, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    bucket = new_bucket(s3)
    key = ship(note(), f"s3://{bucket}/audit", 30).removeprefix(f"s3://{bucket}/")
    assert s3.head_object(Bucket=bucket, Key=key, ChecksumMode="ENABLED")["ChecksumCRC32"]


def test_a_bucket_that_cannot_lock_gets_nothing(s3):
    bucket = new_bucket(s3, locked=False)
    with pytest.raises(Unavailable, match=r"InvalidRequest.*object lock"):
        ship(note(), f"s3://{bucket}", 30)
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def test_a_missing_bucket_and_a_wrong_password_are_named(s3, monkeypatch):
    with pytest.raises(Unavailable, match="that the bucket exists"):
        ship(note(), "s3://missing", 30)
    bucket = new_bucket(s3)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(Unavailable, match="SignatureDoesNotMatch"):
        ship(note(), f"s3://{bucket}", 30)


def test_a_bucket_is_checked_without_writing_to_it(s3):
    def check(bucket):
        with closing(open_destination(f"s3://{bucket}/audit")) as destination:
            destination.check()

    bucket = new_bucket(s3)
    check(bucket)
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0
    for unfit in ("missing", new_bucket(s3, locked=False)):
        with pytest.raises(Unavailable, match="object lock"):
            check(unfit)
