"""The ledger: the one DynamoDB table in which the guard keeps all that it has to remember."""
