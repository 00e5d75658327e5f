apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &claim {apiVersion: v1, kind: PersistentVolumeClaim}
  - &in {namespace: shop, creationTimestamp: 2026-01-01T00:00:00Z, labels: {sexton.dev/unused-claims: "true"}}
  - &out {namespace: shop, creationTimestamp: 2026-01-01T00:00:00Z}
  - &owner [{apiVersion: example.test/v1, kind: Database, name: db, uid: db}]
  - &mounts {volumes: [{name: a, persistentVolumeClaim: {claimName: in}}, {name: b, persistentVolumeClaim: {claimName: out}}, {name: c, emptyDir: {}}]}
given:
  at: 2027-01-10T00:00:00Z
  watchedFor: 8d
  objects:
    - {<<: *claim, metadata: {<<: *in, name: in}}
    - {<<: *claim, metadata: {<<: *out, name: out}}
cases:
  - name: an unused claim is reported, and goes only if it has opted in
    related: [{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: elsewhere}, spec: *mounts}]
    expect: {in: act, out: report}
  - name: an old claim that became unused a minute ago stays
    watchedFor: 1m
    expect: {in: wait, out: wait}
  - name: a pod uses it
    related: [{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: *mounts}]
    expect: {in: hold in-use, out: skip}
  - name: a Deployment at zero uses it
    related: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 0, template: {spec: *mounts}}}]
    expect: {in: hold in-use, out: skip}
  - name: a CronJob between runs uses it
    related: [{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup, namespace: shop}, spec: {jobTemplate: {spec: {template: {spec: *mounts}}}}}]
    expect: {in: hold in-use, out: skip}
  - name: the claims of a scaled-down StatefulSet stay
    objects:
      - {<<: *claim, metadata: {<<: *in, name: data-db-12}}
      - {<<: *claim, metadata: {<<: *out, name: data-db-0}}
      - {<<: *claim, metadata: {<<: *in, name: data-db-copy}}
      - {<<: *claim, metadata: {<<: *in, name: data-gone-0}}
    related:
      - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: data}}]}}
    expect: {in: act, data-db-12: hold stateful-set, data-db-0: skip, data-db-copy: act, data-gone-0: act}
  - name: an owner decides
    objects:
      - {<<: *claim, metadata: {<<: *in, name: in, ownerReferences: *owner}}
      - {<<: *claim, metadata: {<<: *out, name: out, ownerReferences: *owner}}
    expect: {in: hold owned, out: skip}
  - name: Argo CD would bring it back
    objects: [{<<: *claim, metadata: {<<: *in, name: in, annotations: {argocd.argoproj.io/tracking-id: shop}}}]
    expect: {in: hold gitops}
  - name: users that cannot be read hold it
    unreadable: [users]
    expect: {in: hold related-unknown}
  - name: only the chosen namespaces are looked at
    params: {namespaces: ['cattle-*']}
    objects: [{<<: *claim, metadata: {<<: *in, name: theirs, namespace: cattle-system}}]
    expect: {in: skip not-selected, theirs: skip not-selected}
  - name: a halted virtual machine uses its disks, of any kind
    objects:
      - {<<: *claim, metadata: {<<: *in, name: imported}}
      - {<<: *claim, metadata: {<<: *in, name: base-image}}
      - {<<: *claim, metadata: {<<: *in, name: dump}}
      - {<<: *claim, metadata: {<<: *in, name: spare}}
    related:
      - {apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: diskless, namespace: shop}, spec: {template: {}}}
      - apiVersion: kubevirt.io/v1
        kind: VirtualMachine
        metadata: {name: desktop, namespace: shop}
        spec:
          runStrategy: Halted
          template:
            spec:
              volumes:
                - {name: a, persistentVolumeClaim: {claimName: in}}
                - {name: b, persistentVolumeClaim: {claimName: out}}
                - {name: c, dataVolume: {name: imported}}
                - {name: d, ephemeral: {persistentVolumeClaim: {claimName: base-image}}}
                - {name: e, memoryDump: {claimName: dump}}
                - {name: spare, containerDisk: {image: tools}}
    expect: {in: hold in-use, out: skip, imported: hold in-use, base-image: hold in-use, dump: hold in-use, spare: act}
  - name: virtual machines that cannot be read hold it
    unreadable: [virtualMachines]
    expect: {in: hold related-unknown}
  - name: Helm would bring it back
    objects: [{<<: *claim, metadata: {<<: *in, name: in, annotations: {meta.helm.sh/release-name: shop}}}]
    expect: {in: hold deployed}
  - name: the claim that an uninstalled chart's StatefulSet left has only inherited its labels, and goes
    objects: [{<<: *claim, metadata: {<<: *in, name: in, labels: {sexton.dev/unused-claims: "true", app.kubernetes.io/instance: shop}}}]
    expect: {in: act}
  - name: a deploy tool's mark against deletion wins over the opt-in
    objects: [{<<: *claim, metadata: {<<: *in, name: in, annotations: {helm.sh/resource-policy: keep}}}]
    expect: {in: hold never-delete}
