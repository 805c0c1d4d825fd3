# `typestamp synth` and the CDK construct make their stacks from this file too.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: typestamp keeps the types, sparse index keys and events of a DynamoDB table. See docs/deploy.md.

Metadata:
  cfn-lint:
    config:
      # It holds StreamArn's empty default against the branches that an empty value never takes.
      ignore_checks: [W1030]

Parameters:
  TableName:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9_.-]{3,255})?$
    Description: An existing table, which the stack never owns. Leave it empty to create the example table.
  StreamArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:dynamodb:[a-z0-9-]+:[0-9]{12}:table/[A-Za-z0-9_.-]+/stream/.+)?$
    Description: That table's stream, with the view NEW_AND_OLD_IMAGES.
  # No default, so that no deployment changes it by accident.
  Writes:
    Type: String
    AllowedValues: ["on", "off"]
    Description: Whether the processor repairs items. While this is off, it only counts them.
  Routes:
    Type: String
    Default: "on"
    AllowedValues: ["on", "off"]
    Description: Whether the processor sends events. While this is off, they are counted and lost.
  Examples:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to create the two queues that the example rules name, and the example handler.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: Must be the value that sam build was given.
  MemorySize:
    Type: Number
    Default: 256
    MinValue: 128
    MaxValue: 10240
    Description: The processor's memory in MB. Lambda gives it CPU in proportion.
  BatchSize:
    Type: Number
    Default: 1000
    MinValue: 1
    MaxValue: 10000
    Description: The most stream records in one invocation.
  BatchWindowSeconds:
    Type: Number
    Default: 1
    MinValue: 0
    MaxValue: 300
    Description: How long Lambda waits to fill a batch.
  ParallelizationFactor:
    Type: Number
    Default: 1
    MinValue: 1
    MaxValue: 10
    Description: Invocations at once for each shard. Each item's changes stay in order.
  # The bucket can hold the only copy of an event or of a writer's value, so by default nothing of that expires.
  RetentionDays:
    Type: Number
    Default: 36500
    MinValue: 1
    MaxValue: 36500
    Description: Days until the bucket deletes anything in it, even a record that was never replayed. The default is a century.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:sns:.+)?$
    Description: An SNS topic for the alarms. Without one they only change state.
  TableKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?$
    Description: The table's customer managed key, if it has one.
  TargetKeyArns:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+(,arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)*)?$
    Description: The customer managed keys of the routes' targets, with commas between them.
  BucketKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?$
    Description: A customer managed key for the bucket, which holds item contents.
  LogsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?$
    Description: A customer managed key for the logs. Its policy must let CloudWatch Logs use it.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:iam::.+:policy/.+)?$
    Description: A permissions boundary for every role.

Rules:
  TableNeedsStream:
    RuleCondition: !Not [!Equals [!Ref TableName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref StreamArn, ""]]
        AssertDescription: Give StreamArn with TableName.
  StreamNeedsTable:
    RuleCondition: !Not [!Equals [!Ref StreamArn, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref TableName, ""]]
        AssertDescription: Give TableName with StreamArn.

Conditions:
  CreatesTable: !Equals [!Ref TableName, ""]
  HasExamples: !Equals [!Ref Examples, "true"]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasTableKey: !Not [!Equals [!Ref TableKeyArn, ""]]
  HasTargetKeys: !Not [!Equals [!Ref TargetKeyArns, ""]]
  HasBucketKey: !Not [!Equals [!Ref BucketKeyArn, ""]]
  HasLogsKey: !Not [!Equals [!Ref LogsKeyArn, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  # functions/Makefile tells the architecture from the WorkingDirectory that this selects.
  IsArm64: !Equals [!Ref Architecture, arm64]

Globals:
  Function:
    CodeUri: functions
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]

Resources:
  # Data. Both outlive the stack, unless its first deployment fails.

  ExampleTable:
    Type: AWS::DynamoDB::Table
    Condition: CreatesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: PK, AttributeType: S }
        - { AttributeName: SK, AttributeType: S }
        - { AttributeName: GSI1PK, AttributeType: S }
        - { AttributeName: GSI1SK, AttributeType: S }
      KeySchema:
        - { AttributeName: PK, KeyType: HASH }
        - { AttributeName: SK, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: GSI1
          KeySchema:
            - { AttributeName: GSI1PK, KeyType: HASH }
            - { AttributeName: GSI1SK, KeyType: RANGE }
          Projection: { ProjectionType: ALL }
      StreamSpecification: { StreamViewType: NEW_AND_OLD_IMAGES }

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: !If [HasBucketKey, true, false]
            ServerSideEncryptionByDefault:
              SSEAlgorithm: !If [HasBucketKey, "aws:kms", AES256]
              KMSMasterKeyID: !If [HasBucketKey, !Ref BucketKeyArn, !Ref AWS::NoValue]
      LifecycleConfiguration:
        Rules:
          - { Id: BackfillProgress, Prefix: backfill/, Status: Enabled, ExpirationInDays: 90 }
          - { Id: Retention, Prefix: "", Status: Enabled, ExpirationInDays: !Ref RetentionDays }

  # The processor.

  Processor:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      WorkingDirectory: !If [IsArm64, functions, .]
    Properties:
      FunctionName: !Sub ${AWS::StackName}-processor
      Role: !GetAtt ProcessorRole.Arn
      MemorySize: !Ref MemorySize
      Timeout: 60
      LoggingConfig:
        LogFormat: JSON
        LogGroup: !Ref ProcessorLogs
        # The dashboard's metrics are log lines at INFO. Those of the alarms pass any level.
        ApplicationLogLevel: INFO
        # Lambda's own lines for each invocation would cost more than all of ours.
        SystemLogLevel: WARN
      Environment:
        Variables:
          TYPESTAMP_BUCKET: !Ref Bucket
          TYPESTAMP_TABLE: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
          TYPESTAMP_WRITES: !Ref Writes
          TYPESTAMP_ROUTES: !Ref Routes
          SEARCH_QUEUE_URL: !If [HasExamples, !Ref SearchQueue, !Ref AWS::NoValue]
          VEHICLES_QUEUE_URL: !If [HasExamples, !Ref VehiclesQueue, !Ref AWS::NoValue]
          # Your routes' variables go here.

  ProcessorLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-processor
      RetentionInDays: 30
      KmsKeyId: !If [HasLogsKey, !Ref LogsKeyArn, !Ref AWS::NoValue]

  ProcessorRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: typestamp
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ProcessorLogs.Arn
              - Sid: Repair
                Effect: Allow
                Action: dynamodb:UpdateItem
                Resource: !If
                  - CreatesTable
                  - !GetAtt ExampleTable.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
              # Repairs are withheld until the processor knows the table's replicas, indexes and time to live.
              - Sid: CheckTable
                Effect: Allow
                Action: ["dynamodb:DescribeGlobalTable", "dynamodb:DescribeTable", "dynamodb:DescribeTimeToLive"]
                Resource:
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                    - Table: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb::${AWS::AccountId}:global-table/${Table}
                    - Table: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
              - Sid: ReadStream
                Effect: Allow
                Action:
                  - dynamodb:DescribeStream
                  - dynamodb:GetRecords
                  - dynamodb:GetShardIterator
                  - dynamodb:ListStreams
                Resource: !If [CreatesTable, !GetAtt ExampleTable.StreamArn, !Ref StreamArn]
              # The whole bucket: Lambda refuses a mapping whose role may write to only a part of its destination.
              - Sid: SetAside
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/*
                Condition: { StringEquals: { "s3:ResourceAccount": !Ref "AWS::AccountId" } }
              - Sid: OnFailure
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - !If
                - HasTableKey
                - { Sid: TableKey, Effect: Allow, Action: "kms:Decrypt", Resource: !Ref TableKeyArn }
                - !Ref AWS::NoValue
              - !If
                - HasBucketKey
                - { Sid: BucketKey, Effect: Allow, Action: ["kms:Decrypt", "kms:GenerateDataKey"], Resource: !Ref BucketKeyArn }
                - !Ref AWS::NoValue
              - !If
                - HasTargetKeys
                - Sid: TargetKeys
                  Effect: Allow
                  Action: ["kms:Decrypt", "kms:GenerateDataKey"]
                  Resource: !Split [",", !Ref TargetKeyArns]
                - !Ref AWS::NoValue
              - !If
                - HasExamples
                - Sid: ExampleQueues
                  Effect: Allow
                  Action: sqs:SendMessage
                  Resource: [!GetAtt SearchQueue.Arn, !GetAtt VehiclesQueue.Arn]
                - !Ref AWS::NoValue
              # Your routes' permissions go here.

  StreamMapping:
    Type: AWS::Lambda::EventSourceMapping
    # Late, because it can fill the bucket at once, and a rollback cannot delete a bucket that holds something.
    DependsOn: [BackfillMachine, Dashboard]
    Properties:
      FunctionName: !Ref Processor
      EventSourceArn: !If [CreatesTable, !GetAtt ExampleTable.StreamArn, !Ref StreamArn]
      StartingPosition: TRIM_HORIZON
      BatchSize: !Ref BatchSize
      MaximumBatchingWindowInSeconds: !Ref BatchWindowSeconds
      ParallelizationFactor: !Ref ParallelizationFactor
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      # Only age ends the retries: 20 hours, so that a record reaches the bucket before the stream forgets it.
      MaximumRetryAttempts: -1
      MaximumRecordAgeInSeconds: 72000
      DestinationConfig:
        OnFailure: { Destination: !GetAtt Bucket.Arn }
      MetricsConfig: { Metrics: [EventCount] }

  # The distributed backfill.

  Backfill:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      WorkingDirectory: !If [IsArm64, functions, .]
    Properties:
      FunctionName: !Sub ${AWS::StackName}-backfill
      Role: !GetAtt BackfillRole.Arn
      MemorySize: 256
      Timeout: 900
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref BackfillLogs }
      Environment:
        Variables:
          TYPESTAMP_TABLE: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
          TYPESTAMP_PROCESSOR: !Ref Processor

  BackfillLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-backfill
      RetentionInDays: 30
      KmsKeyId: !If [HasLogsKey, !Ref LogsKeyArn, !Ref AWS::NoValue]

  BackfillRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: typestamp
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt BackfillLogs.Arn
              - Sid: Backfill
                Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:DescribeTable
                  - dynamodb:DescribeTimeToLive
                  - dynamodb:GetItem
                  - dynamodb:Scan
                  - dynamodb:UpdateItem
                Resource: !If
                  - CreatesTable
                  - !GetAtt ExampleTable.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
              - Sid: FindReplicas
                Effect: Allow
                Action: dynamodb:DescribeGlobalTable
                Resource:
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                    - Table: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb::${AWS::AccountId}:global-table/${Table}
                    - Table: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
              # To leave the processor its concurrency. This action takes no resource.
              - Sid: ReadConcurrency
                Effect: Allow
                Action: lambda:GetAccountSettings
                Resource: "*"
              - Sid: PublishProgress
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/backfill/*
              - Sid: Journal
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${Bucket.Arn}/journal/*
              - Sid: ReadWorklists
                Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/backfill/*
              # Without this, S3 tells a seed that it is denied, where a file only does not exist yet.
              - Sid: MissWorklists
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              # The processor sends a seed's events.
              - Sid: Seed
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Processor.Arn
              - !If
                - HasTableKey
                - { Sid: TableKey, Effect: Allow, Action: "kms:Decrypt", Resource: !Ref TableKeyArn }
                - !Ref AWS::NoValue
              - !If
                - HasBucketKey
                - { Sid: BucketKey, Effect: Allow, Action: ["kms:Decrypt", "kms:GenerateDataKey"], Resource: !Ref BucketKeyArn }
                - !Ref AWS::NoValue

  # `typestamp backfill --distributed` finds this by the "Backfill" in its name, and the bucket in its first call.
  BackfillMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-Backfill
      Role: !GetAtt BackfillMachineRole.Arn
      DefinitionSubstitutions:
        BucketName: !Ref Bucket
        FunctionArn: !GetAtt Backfill.Arn
        Partition: !Ref AWS::Partition
      Definition:
        Comment: Runs a backfill, an undo or a seed of typestamp.
        StartAt: Plan
        States:
          Plan:
            Type: Task
            Resource: arn:${Partition}:states:::lambda:invoke
            Parameters:
              FunctionName: ${FunctionArn}
              Payload:
                plan: { run.$: $$.Execution.Name, bucket: "${BucketName}", request.$: $ }
            OutputPath: $.Payload
            # The function's own error is a refusal of the request, and is not retried.
            Retry:
              - ErrorEquals:
                  - Lambda.ServiceException
                  - Lambda.AWSLambdaException
                  - Lambda.SdkClientException
                  - Lambda.TooManyRequestsException
                IntervalSeconds: 2
                MaxAttempts: 6
                BackoffRate: 2
            Next: Segments
          # Distributed, so that each segment has a history of its own.
          Segments:
            Type: Map
            Label: Segments
            ItemsPath: $.segments
            ItemSelector: { plan.$: $.plan, segment.$: $$.Map.Item.Value }
            MaxConcurrency: 1000
            ItemProcessor:
              ProcessorConfig: { Mode: DISTRIBUTED, ExecutionType: STANDARD }
              StartAt: RunSegment
              States:
                RunSegment:
                  Type: Task
                  Resource: arn:${Partition}:states:::lambda:invoke
                  Parameters:
                    FunctionName: ${FunctionArn}
                    Payload: { run_segment.$: $ }
                  OutputPath: $.Payload
                  TimeoutSeconds: 960
                  Retry:
                    # Other segments hold Lambda's concurrency for a quarter of an hour at a time.
                    - ErrorEquals: [Lambda.TooManyRequestsException]
                      IntervalSeconds: 10
                      MaxAttempts: 100
                      BackoffRate: 2
                      MaxDelaySeconds: 600
                      JitterStrategy: FULL
                    - ErrorEquals: [States.ALL]
                      IntervalSeconds: 5
                      MaxAttempts: 6
                      BackoffRate: 2
                  Next: IsDone
                IsDone:
                  Type: Choice
                  Choices:
                    - { Variable: $.progress.done, BooleanEquals: true, Next: Done }
                  Default: RunSegment
                # All segments' results share 256 KB, so each is a number. The counts are in the bucket.
                Done:
                  Type: Pass
                  OutputPath: $.segment
                  End: true
            End: true

  BackfillMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: states.amazonaws.com } }
      Policies:
        - PolicyName: typestamp
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Backfill
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Backfill.Arn
              - Sid: StartSegments
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-Backfill
              - Sid: FollowSegments
                Effect: Allow
                Action: ["states:DescribeExecution", "states:RedriveExecution", "states:StopExecution"]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-Backfill:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-Backfill/*

  # The targets of the example rules, and a consumer of one.

  SearchQueue:
    Type: AWS::SQS::Queue
    Condition: HasExamples
    Properties:
      SqsManagedSseEnabled: true

  VehiclesQueue:
    Type: AWS::SQS::Queue
    Condition: HasExamples
    Properties:
      QueueName: !Sub ${AWS::StackName}-vehicles.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      VisibilityTimeout: 60
      RedrivePolicy: { deadLetterTargetArn: !GetAtt VehiclesDeadLetters.Arn, maxReceiveCount: 5 }

  VehiclesDeadLetters:
    Type: AWS::SQS::Queue
    Condition: HasExamples
    Properties:
      QueueName: !Sub ${AWS::StackName}-vehicles-dead.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  ExampleHandler:
    Type: AWS::Serverless::Function
    Condition: HasExamples
    Metadata:
      BuildMethod: makefile
      WorkingDirectory: !If [IsArm64, functions, .]
    Properties:
      FunctionName: !Sub ${AWS::StackName}-example-handler
      Role: !GetAtt ExampleHandlerRole.Arn
      MemorySize: 128
      Timeout: 10
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref ExampleHandlerLogs }
      Events:
        Vehicles:
          Type: SQS
          Properties:
            Queue: !GetAtt VehiclesQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]

  ExampleHandlerLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasExamples
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-example-handler
      RetentionInDays: 30
      KmsKeyId: !If [HasLogsKey, !Ref LogsKeyArn, !Ref AWS::NoValue]

  ExampleHandlerRole:
    Type: AWS::IAM::Role
    Condition: HasExamples
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: typestamp
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ExampleHandlerLogs.Arn
              - Sid: Consume
                Effect: Allow
                Action: ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"]
                Resource: !GetAtt VehiclesQueue.Arn

  # Alarms and the dashboard. The processor sends no zeros, so missing data is good news.

  # Not so here: a mapping that polls reports a count even when that is 0, and a stopped one reports nothing.
  StoppedMappingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Nothing has read the stream for half an hour or more, and it keeps 24 hours. Run typestamp doctor.
      Namespace: AWS/Lambda
      MetricName: PolledEventCount
      Dimensions: [{ Name: EventSourceMappingUUID, Value: !Ref StreamMapping }]
      Statistic: SampleCount
      # CloudWatch looks back a few periods more than it is told, so they are short.
      Period: 300
      EvaluationPeriods: 6
      # A new mapping has no past, which would count as silence.
      WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 30 }
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  IteratorAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The processor is over five minutes behind the stream. Its log names the cause.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{ Name: FunctionName, Value: !Ref Processor }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300000
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  QuarantineAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Records are in quarantine/ in the bucket. Fix the cause, then run typestamp replay.
      Namespace: !Sub typestamp/${Processor}
      MetricName: Quarantined
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  ExpiredRecordsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Records grew too old and are in aws/lambda/ in the bucket. Run typestamp replay.
      Namespace: AWS/Lambda
      MetricName: OnFailureDestinationDeliveredEventCount
      Dimensions: [{ Name: EventSourceMappingUUID, Value: !Ref StreamMapping }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DroppedRecordsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda dropped records. Their events are lost; typestamp backfill repairs their items.
      Namespace: AWS/Lambda
      MetricName: DroppedEventCount
      Dimensions: [{ Name: EventSourceMappingUUID, Value: !Ref StreamMapping }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  ContestedItemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A writer undoes the repairs. Make it agree with the rules. typestamp doctor shows some items.
      Namespace: !Sub typestamp/${Processor}
      MetricName: contested
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  BrakedItemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The brake has left items wrong. Correct their writer, then run typestamp replay.
      Namespace: !Sub typestamp/${Processor}
      MetricName: WritesPaused
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  WithheldRepairsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Repairs are withheld, and the log says why. Fix that, then run typestamp backfill.
      Namespace: !Sub typestamp/${Processor}
      MetricName: WritesWithheld
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  WithheldEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Routes is off, so events are lost. Switch it on, and watch a route with observe = true.
      Namespace: !Sub typestamp/${Processor}
      MetricName: DeliveriesWithheld
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  LeftOutOfIndexAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Items are missing from an index, because their keys cannot be built. typestamp doctor shows some.
      Namespace: !Sub typestamp/${Processor}
      MetricName: LeftOutOfIndex
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  UnknownTypesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Items match no type. typestamp doctor shows some.
      Namespace: !Sub typestamp/${Processor}
      MetricName: unknown
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboard names are shared by all regions.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Records by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"Records\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Repairs by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"Writes\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Write units by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"WriteUnits\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Index entries by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"IndexEntries\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Index exits by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"IndexExits\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Events by route", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Route} MetricName=\"Deliveries\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Repairs withheld by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"WritesWithheld\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Events withheld by route", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Route} MetricName=\"DeliveriesWithheld\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "What observed rules would do", "metrics": [
            [{"id": "writes", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"WritesObserved\"', 'Sum', 300)"}],
            [{"id": "events", "expression": "SEARCH('{\"typestamp/${Processor}\",Route} MetricName=\"DeliveriesObserved\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Contested items by type", "metrics": [
            [{"id": "each", "expression": "SEARCH('{\"typestamp/${Processor}\",Type} MetricName=\"contested\"', 'Sum', 300)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Findings", "stat": "Sum", "metrics": [
            ["typestamp/${Processor}", "unknown"],
            ["typestamp/${Processor}", "ambiguous"],
            ["typestamp/${Processor}", "undeclared"],
            ["typestamp/${Processor}", "key_mismatch"],
            ["typestamp/${Processor}", "missing_input"],
            ["typestamp/${Processor}", "illegal_key"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Unfinished records", "stat": "Sum", "metrics": [
            ["typestamp/${Processor}", "Reported"],
            ["typestamp/${Processor}", "Quarantined"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"region": "${AWS::Region}", "title": "Seconds behind the stream", "stat": "Maximum", "metrics": [
            ["typestamp/${Processor}", "Lag"]]}}
        ]}

Outputs:
  Table:
    Value: !If [CreatesTable, !Ref ExampleTable, !Ref TableName]
  Bucket:
    Description: Holds quarantined and expired records, oversized events, copies of replaced values, example keys, and the backfill's progress and journal.
    Value: !Ref Bucket
  ProcessorFunction:
    Value: !Ref Processor
  ProcessorRoleArn:
    Description: For the policy of a key, or of a target in another account.
    Value: !GetAtt ProcessorRole.Arn
  BackfillStateMachine:
    Description: For typestamp backfill --distributed --state-machine.
    Value: !Ref BackfillMachine
  Dashboard:
    Value: !Ref Dashboard
  SearchQueueUrl:
    Condition: HasExamples
    Value: !Ref SearchQueue
  VehiclesQueueUrl:
    Condition: HasExamples
    Value: !Ref VehiclesQueue
