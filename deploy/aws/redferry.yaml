AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  One redferry pipeline: a private, encrypted bucket, a queue with its dead-letter queue, and a
  role each for the exporter, the importer, Redshift's UNLOAD and Redshift's COPY.

Parameters:
  Pipeline:
    Type: String
    Description: The configuration's `pipeline`. The roles reach only this folder.
    AllowedPattern: "[a-z0-9_]{1,48}"
  QueueType:
    Type: String
    Default: standard
    AllowedValues: [standard, fifo]
    Description: Either is safe, because the store orders the batches.
  KmsKeyArn:
    Type: String
    Default: ""
    Description: A KMS key of yours for the bucket, in place of S3's own keys.

  # The cross-account variant: name a role of another account, and it may assume the one made here.
  ExporterPrincipal:
    Type: String
    Default: ""
    Description: The ARN of the role that the exporter starts with, if it runs in another account.
  ImporterPrincipal:
    Type: String
    Default: ""
    Description: The same for the importer.
  ExternalId:
    Type: String
    Default: ""
    Description: What both must then give as `external_id`.
  UnloadPrincipal:
    Type: String
    Default: ""
    Description: The ARN of a role on the source Redshift, if that is in another account.
  CopyPrincipal:
    Type: String
    Default: ""
    Description: The same for the target Redshift.

  ConsumerQueueArns:
    Type: String
    Default: ""
    Description: The queues of further `consumers`, separated by commas.
  NotifyQueueArn:
    Type: String
    Default: ""
    Description: The queue in `notify.queue`.
  SourceLoginArns:
    Type: String
    Default: ""
    Description: For `source.iam_login`, the dbuser and dbname or workgroup ARNs, separated by commas.
  TargetLoginArns:
    Type: String
    Default: ""
    Description: The same for `target.iam_login`.

Conditions:
  IsFifo: !Equals [!Ref QueueType, fifo]
  HasKmsKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  ExporterIsElsewhere: !Not [!Equals [!Ref ExporterPrincipal, ""]]
  ImporterIsElsewhere: !Not [!Equals [!Ref ImporterPrincipal, ""]]
  UnloadIsElsewhere: !Not [!Equals [!Ref UnloadPrincipal, ""]]
  CopyIsElsewhere: !Not [!Equals [!Ref CopyPrincipal, ""]]
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]
  HasConsumerQueues: !Not [!Equals [!Ref ConsumerQueueArns, ""]]
  HasNotifyQueue: !Not [!Equals [!Ref NotifyQueueArn, ""]]
  HasSourceLogin: !Not [!Equals [!Ref SourceLoginArns, ""]]
  HasTargetLogin: !Not [!Equals [!Ref TargetLoginArns, ""]]

Resources:
  # No rule expires objects: the newest batch holds the pipeline's position, however old it is.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: !If [HasKmsKey, true, false]
            ServerSideEncryptionByDefault: !If
              - HasKmsKey
              - {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              - {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      OwnershipControls:
        Rules:
          - ObjectOwnership: BucketOwnerEnforced
      LifecycleConfiguration:
        Rules:
          - Id: unfinished-unloads
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 2}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}

  # Messages only wake the importer, so one that ends up here loses no rows.
  DeadLetterQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !If [IsFifo, !Sub "${AWS::StackName}-dead.fifo", !Sub "${AWS::StackName}-dead"]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !If [IsFifo, !Sub "${AWS::StackName}.fifo", !Ref AWS::StackName]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]
      MessageRetentionPeriod: 345600
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 100

  # In each role, ListBucket has no prefix condition: S3 would call a missing object forbidden.
  ExporterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: [ec2.amazonaws.com, ecs-tasks.amazonaws.com]
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !If [ExporterIsElsewhere, !Ref ExporterPrincipal, !Ref AWS::AccountId]
            Condition: !If
              - HasExternalId
              - StringEquals: {sts:ExternalId: !Ref ExternalId}
              - !Ref AWS::NoValue
      Policies:
        - PolicyName: export
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetBucketLocation, s3:GetLifecycleConfiguration]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload]
                Resource: !Sub "${Bucket.Arn}/${Pipeline}/*"
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "${Bucket.Arn}/${Pipeline}/data/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/requests/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/scratch/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/state/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - !If
                - HasConsumerQueues
                - Effect: Allow
                  Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                  Resource: !Split [",", !Ref ConsumerQueueArns]
                - !Ref AWS::NoValue
              - !If
                - HasSourceLogin
                - Effect: Allow
                  Action:
                    - redshift:GetClusterCredentials
                    - redshift:GetClusterCredentialsWithIAM
                    - redshift-serverless:GetCredentials
                  Resource: !Split [",", !Ref SourceLoginArns]
                - !Ref AWS::NoValue

  ImporterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: [ec2.amazonaws.com, ecs-tasks.amazonaws.com]
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !If [ImporterIsElsewhere, !Ref ImporterPrincipal, !Ref AWS::AccountId]
            Condition: !If
              - HasExternalId
              - StringEquals: {sts:ExternalId: !Ref ExternalId}
              - !Ref AWS::NoValue
      Policies:
        - PolicyName: import
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetBucketLocation, s3:GetLifecycleConfiguration]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "${Bucket.Arn}/${Pipeline}/*"
              # An importer cannot write batches, and so cannot feed another target.
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub "${Bucket.Arn}/${Pipeline}/applied/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/load/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/requests/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/scratch/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/status/*"
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "${Bucket.Arn}/${Pipeline}/batches/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/data/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/load/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/scratch/*"
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:ChangeMessageVisibility
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                Resource: !GetAtt Queue.Arn
              - !If
                - HasConsumerQueues
                - Effect: Allow
                  Action:
                    - sqs:ReceiveMessage
                    - sqs:ChangeMessageVisibility
                    - sqs:DeleteMessage
                    - sqs:GetQueueAttributes
                  Resource: !Split [",", !Ref ConsumerQueueArns]
                - !Ref AWS::NoValue
              - !If
                - HasTargetLogin
                - Effect: Allow
                  Action:
                    - redshift:GetClusterCredentials
                    - redshift:GetClusterCredentialsWithIAM
                    - redshift-serverless:GetCredentials
                  Resource: !Split [",", !Ref TargetLoginArns]
                - !Ref AWS::NoValue

  UnloadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: !If
              - UnloadIsElsewhere
              - AWS: !Ref UnloadPrincipal
              - Service: [redshift.amazonaws.com, redshift-serverless.amazonaws.com]
      Policies:
        - PolicyName: unload
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetBucketLocation]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload]
                Resource:
                  - !Sub "${Bucket.Arn}/${Pipeline}/data/*"
                  - !Sub "${Bucket.Arn}/${Pipeline}/state/*"

  CopyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: !If
              - CopyIsElsewhere
              - AWS: !Ref CopyPrincipal
              - Service: [redshift.amazonaws.com, redshift-serverless.amazonaws.com]
      Policies:
        - PolicyName: copy
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetBucketLocation]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "${Bucket.Arn}/${Pipeline}/*"

  NotifyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasNotifyQueue
    Properties:
      Roles: [!Ref ExporterRole, !Ref ImporterRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:SendMessage, sqs:GetQueueAttributes]
            Resource: !Ref NotifyQueueArn

  KmsWritePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasKmsKey
    Properties:
      Roles: [!Ref ExporterRole, !Ref ImporterRole, !Ref UnloadRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [kms:GenerateDataKey, kms:Decrypt]
            Resource: !Ref KmsKeyArn

  KmsReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasKmsKey
    Properties:
      Roles: [!Ref CopyRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Ref KmsKeyArn

  ExporterProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref ExporterRole]

  ImporterProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref ImporterRole]

Outputs:
  StoreUrl:
    Description: "`store.url`"
    Value: !Sub "s3://${Bucket}"
  QueueUrl:
    Description: "`queue.url`"
    Value: !Ref Queue
  ExporterRoleArn:
    Description: The exporter's task role, or its `store.role_arn` and `queue.role_arn`
    Value: !GetAtt ExporterRole.Arn
  ImporterRoleArn:
    Description: The same for the importer
    Value: !GetAtt ImporterRole.Arn
  ExporterInstanceProfile:
    Description: For an EC2 instance that runs the exporter
    Value: !Ref ExporterProfile
  ImporterInstanceProfile:
    Description: The same for the importer
    Value: !Ref ImporterProfile
  UnloadRoleArn:
    Description: Attach it to a source Redshift, and give it as `source.iam_role`
    Value: !GetAtt UnloadRole.Arn
  CopyRoleArn:
    Description: Attach it to the target Redshift, and give it as `target.iam_role`
    Value: !GetAtt CopyRole.Arn
