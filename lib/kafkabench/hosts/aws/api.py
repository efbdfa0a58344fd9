"""Helpers for boto3: clients, pagination, tags, and readable messages for AWS errors."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    CredentialRetrievalError,
    NoCredentialsError,
    SSOError,
    TokenRetrievalError,
)
from botocore.parsers import ResponseParserError

from kafkabench.errors import CredentialsError, KafkabenchError

RUN_TAG = "kafkabench:run"
CLUSTER_TAG = "kafkabench:cluster"
EXPIRY_TAG = "kafkabench:expires"
PART_TAG = "kafkabench:part"
Client = Any
Json = dict[str, Any]  # a request or a response, in the shape that boto3 documents
_CREDENTIAL_ERRORS = {
    *(
        "ExpiredToken",
        "ExpiredTokenException",
        "RequestExpired",
        "AuthFailure",
        "InvalidClientTokenId",
    ),
    "UnrecognizedClientException",
}
_ADVICE = {
    "InsufficientInstanceCapacity": (
        "AWS has no capacity for it now. Try later, or use other zones or another region."
    ),
    "VcpuLimitExceeded": (
        "The account's vCPU quota is too low. Raise it in Service Quotas, or use fewer machines."
    ),
    "MaxSpotInstanceCountExceeded": (
        "The account's spot quota is too low. Raise it in Service Quotas."
    ),
    "VpcLimitExceeded": (
        "The region's VPC quota is used up. Lower --parallel, or give your own subnets."
    ),
    "Unsupported": "The Availability Zone does not offer it. Name another in zone_names.",
    "UnauthorizedOperation": "A permission is missing: docs/providers.md has the IAM policy.",
}


_SESSIONS = threading.Lock()  # clients can be shared by threads, but a session cannot


@cache
def _session(profile: str | None) -> Any:
    return boto3.Session(profile_name=profile)


def client(
    service: str, region: str | None, profile: str | None, *, patient: bool = True
) -> Client:
    """Return a boto3 client with explicit retries, since botocore's default varies by version."""
    config = Config(
        retries={"mode": "standard", "total_max_attempts": 8 if patient else 1},
        connect_timeout=10 if patient else 3,
        read_timeout=60 if patient else 10,
    )
    with _SESSIONS:
        return _session(profile).client(service, region_name=region, config=config)


def code_of(error: BaseException) -> str:
    return str(error.response["Error"].get("Code", "")) if isinstance(error, ClientError) else ""


@contextmanager
def translate_errors(doing: str) -> Iterator[None]:
    """Convert AWS errors into messages that name the failed action and say what to do."""
    try:
        yield
    except (ClientError, BotoCoreError, ResponseParserError, RuntimeError) as error:
        # botocore raises a bare RuntimeError for credentials that came with their own expiry.
        expired = isinstance(error, RuntimeError) and "credentials" in str(error)
        if isinstance(error, RuntimeError) and not expired:
            raise
        # Only a recent botocore has the Login* exception classes.
        expired = expired or type(error).__name__.startswith("Login")
        no_credentials = NoCredentialsError, CredentialRetrievalError, SSOError, TokenRetrievalError
        if expired or code_of(error) in _CREDENTIAL_ERRORS or isinstance(error, no_credentials):
            raise CredentialsError(
                f"Could not {doing}: "
                f"the AWS credentials are missing or have expired ({code_of(error) or error}). "
                "Renew them, for example with aws sso login."
            ) from None
        raise KafkabenchError(
            f"Could not {doing}: {str(error)[:400]} {_ADVICE.get(code_of(error), '')}".strip()
        ) from None


def listing(ec2: Client, operation: str, path: str, **request: Any) -> list[Any]:
    """Return the items from every page of a Describe call."""
    if ec2.can_paginate(operation):
        return [
            item
            for item in ec2.get_paginator(operation).paginate(**request).search(path)
            if item is not None
        ]
    return list(getattr(ec2, operation)(**request)[path.removesuffix("[]")])


def filters(values: Mapping[str, str | list[str]]) -> list[Json]:
    return [
        {"Name": name, "Values": value if isinstance(value, list) else [value]}
        for name, value in values.items()
    ]


def tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
