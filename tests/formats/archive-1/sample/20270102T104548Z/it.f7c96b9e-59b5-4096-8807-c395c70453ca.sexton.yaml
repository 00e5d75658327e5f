format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.474757797Z'
resource: 'jobs'
object:
  apiVersion: 'batch/v1'
  kind: 'Job'
  metadata:
    annotations:
      note: '0123'
    creationTimestamp: '2027-01-02T10:45:44Z'
    generation: 1
    labels:
      app: 'true'
    managedFields:
    - apiVersion: 'batch/v1'
      fieldsType: 'FieldsV1'
      fieldsV1:
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:note": {}
          "f:labels":
            ".": {}
            "f:app": {}
        "f:spec":
          "f:backoffLimit": {}
          "f:completionMode": {}
          "f:completions": {}
          "f:manualSelector": {}
          "f:parallelism": {}
          "f:podReplacementPolicy": {}
          "f:suspend": {}
          "f:template":
            "f:spec":
              "f:containers":
                "k:{\"name\":\"c\"}":
                  ".": {}
                  "f:image": {}
                  "f:imagePullPolicy": {}
                  "f:name": {}
                  "f:resources": {}
                  "f:terminationMessagePath": {}
                  "f:terminationMessagePolicy": {}
              "f:dnsPolicy": {}
              "f:restartPolicy": {}
              "f:schedulerName": {}
              "f:securityContext": {}
              "f:terminationGracePeriodSeconds": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:44Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '276'
    uid: 'f7c96b9e-59b5-4096-8807-c395c70453ca'
  spec:
    backoffLimit: 6
    completionMode: 'NonIndexed'
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: 'TerminatingOrFailed'
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 'f7c96b9e-59b5-4096-8807-c395c70453ca'
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 'f7c96b9e-59b5-4096-8807-c395c70453ca'
          batch.kubernetes.io/job-name: 'it'
          controller-uid: 'f7c96b9e-59b5-4096-8807-c395c70453ca'
          job-name: 'it'
      spec:
        containers:
        - image: 'example.test/c'
          imagePullPolicy: 'Always'
          name: 'c'
          resources: {}
          terminationMessagePath: '/dev/termination-log'
          terminationMessagePolicy: 'File'
        dnsPolicy: 'ClusterFirst'
        restartPolicy: 'Never'
        schedulerName: 'default-scheduler'
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
