# Source this to point the AWS SDKs and SAM at this machine, with credentials for no account.
# Version 1 of the AWS CLI ignores the endpoint for SQS and some other services: give it --endpoint-url.
export AWS_ENDPOINT_URL=http://127.0.0.1:8000
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export AWS_EC2_METADATA_DISABLED=true SAM_CLI_TELEMETRY=0
unset AWS_PROFILE AWS_SESSION_TOKEN
