"""What to do about an error of Arrow's S3 client, which says what happened only in words."""

_PERMISSIONS = {
    "PutObject": "s3:PutObject",
    "CreateMultipartUpload": "s3:PutObject",
    "UploadPart": "s3:PutObject",
    "CompleteMultipartUpload": "s3:PutObject",
    "HeadObject": "s3:GetObject",
    "GetObject": "s3:GetObject",
    "ListObjectsV2": "s3:ListBucket",
    "DeleteObject": "s3:DeleteObject",
}
"""The permission that each of S3's operations needs."""
_CHECK_KEYS = "Check CASEGRAPH_COLD_ACCESS_KEY and CASEGRAPH_COLD_SECRET_KEY, or the role."
_ADVICE = {
    "INVALID_ACCESS_KEY_ID": _CHECK_KEYS,
    "SIGNATURE_DOES_NOT_MATCH": _CHECK_KEYS,
    "NETWORK_CONNECTION": "Check that it is running, and check CASEGRAPH_COLD_ENDPOINT.",
}


def explained(error: OSError) -> str:
    said = str(error).rstrip(". ")
    return f"{said}. {_advice(said)}"


def _advice(said: str) -> str:
    if "ACCESS_DENIED" in said:
        for operation, permission in _PERMISSIONS.items():
            if f"during {operation} " in said:
                return f"The keys are wrong, or lack the permission {permission}."
    for code, advice in _ADVICE.items():
        if code in said:
            return advice
    return "Check CASEGRAPH_COLD_URL, CASEGRAPH_COLD_ENDPOINT and CASEGRAPH_COLD_REGION."
