# A small stand-in for the VolumeSnapshot CRD: only the fields that the shipped jobs read.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumesnapshots.snapshot.storage.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, for tests only
spec:
  group: snapshot.storage.k8s.io
  scope: Namespaced
  names: {plural: volumesnapshots, singular: volumesnapshot, kind: VolumeSnapshot}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [source]
              properties:
                volumeSnapshotClassName: {type: string}
                source:
                  type: object
                  properties:
                    persistentVolumeClaimName: {type: string}
                    volumeSnapshotContentName: {type: string}
            status:
              type: object
              properties:
                readyToUse: {type: boolean}
                boundVolumeSnapshotContentName: {type: string}
