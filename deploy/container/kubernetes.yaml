# Not run by the project's tests, which have no cluster; they do parse the configuration below.
# Build the image from the Dockerfile, bind each service account to its IAM role (EKS Pod Identity
# or IRSA), and make the secrets:
#   kubectl create secret generic shop-export --from-literal=PGPASSWORD=...
#   kubectl create secret generic shop-import --from-literal=PGPASSWORD=...
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  redferry.conf: |
    pipeline = "shop";
    store   = { url = "s3://acme-transfer"; region = "us-east-1"; };
    queue   = { url = "https://sqs.us-east-1.amazonaws.com/123456789012/shop"; };
    source  = { url = "postgresql://redferry@db.internal/shop"; };
    tables  = ( { name = "public.*"; } );
    target  = { url = "postgresql://loader@wh.example.com:5439/dev"; iam_role = "default"; };
    metrics = { address = "0.0.0.0"; export_port = 9811; import_port = 9812; };
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop-export}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-export}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: shop-export}
  template:
    metadata:
      labels: {app: shop-export}
    spec:
      serviceAccountName: shop-export
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: export
          image: registry.example.com/redferry
          command: [redferry-export, run, --log-format, json]
          envFrom:
            - secretRef: {name: shop-export}
          ports:
            - {name: metrics, containerPort: 9811}
          readinessProbe:
            httpGet: {path: /health, port: metrics}
          # /health fails while a database is away, which a restart would not cure.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/redferry}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: shop}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop-import}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-import}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: shop-import}
  template:
    metadata:
      labels: {app: shop-import}
    spec:
      serviceAccountName: shop-import
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: import
          image: registry.example.com/redferry
          command: [redferry-import, run, --log-format, json]
          envFrom:
            - secretRef: {name: shop-import}
          ports:
            - {name: metrics, containerPort: 9812}
          readinessProbe:
            httpGet: {path: /health, port: metrics}
          # /health fails while a database is away, which a restart would not cure.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/redferry}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: shop}}
        - {name: scratch, emptyDir: {}}
