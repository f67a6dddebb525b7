"""Everything that runs in Lambda, and the client hook. This file imports nothing, so the hook needs only boto3."""
