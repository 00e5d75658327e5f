apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &secret {apiVersion: v1, kind: Secret, type: helm.sh/release.v1}
given:
  at: 2027-01-10T00:00:00Z
  params: {keep: 1}
cases:
  - name: the deployed revision and the newest three stay, by number
    params: {keep: 3}
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: deployed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v3, namespace: shop, labels: {owner: helm, name: web, version: '3', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v4, namespace: shop, labels: {owner: helm, name: web, version: '4', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v5, namespace: shop, labels: {owner: helm, name: web, version: '5', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v6, namespace: shop, labels: {owner: helm, name: web, version: '6', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v7, namespace: shop, labels: {owner: helm, name: web, version: '7', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v8, namespace: shop, labels: {owner: helm, name: web, version: '8', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v9, namespace: shop, labels: {owner: helm, name: web, version: '9', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v10, namespace: shop, labels: {owner: helm, name: web, version: '10', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v11, namespace: shop, labels: {owner: helm, name: web, version: '11', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v12, namespace: shop, labels: {owner: helm, name: web, version: '12', status: failed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: hold deployed
      shop/sh.helm.release.v1.web.v2: act
      shop/sh.helm.release.v1.web.v3: act
      shop/sh.helm.release.v1.web.v4: act
      shop/sh.helm.release.v1.web.v5: act
      shop/sh.helm.release.v1.web.v6: act
      shop/sh.helm.release.v1.web.v7: act
      shop/sh.helm.release.v1.web.v8: act
      shop/sh.helm.release.v1.web.v9: act
      shop/sh.helm.release.v1.web.v10: hold newest
      shop/sh.helm.release.v1.web.v11: hold newest
      shop/sh.helm.release.v1.web.v12: hold newest

  - name: a release with work in progress is untouched, and its neighbours are not spared
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: pending-upgrade}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.db.v1, namespace: shop, labels: {owner: helm, name: db, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.db.v2, namespace: shop, labels: {owner: helm, name: db, version: '2', status: uninstalling}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.api.v1, namespace: shop, labels: {owner: helm, name: api, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.api.v2, namespace: shop, labels: {owner: helm, name: api, version: '2', status: uninstalled}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: lab, labels: {owner: helm, name: web, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: lab, labels: {owner: helm, name: web, version: '2', status: deployed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: hold release-pending
      shop/sh.helm.release.v1.web.v2: hold release-pending
      shop/sh.helm.release.v1.db.v1: hold release-pending
      shop/sh.helm.release.v1.db.v2: hold release-pending
      shop/sh.helm.release.v1.api.v1: act
      shop/sh.helm.release.v1.api.v2: hold newest
      lab/sh.helm.release.v1.web.v1: act
      lab/sh.helm.release.v1.web.v2: hold deployed

  - name: each release has its own count
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.db.v7, namespace: shop, labels: {owner: helm, name: db, version: '7', status: failed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: hold newest
      shop/sh.helm.release.v1.db.v7: hold newest

  - name: what Helm did not write neither goes nor counts
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: failed}}}
      - {<<: *secret, metadata: {name: backup, namespace: shop, labels: {owner: helm, name: web, version: '2', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.vnext, namespace: shop, labels: {owner: helm, name: web, version: 'next', status: failed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v3, namespace: shop, labels: {owner: me, name: web, version: '3', status: failed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: hold newest
      shop/backup: skip
      shop/sh.helm.release.v1.web.vnext: skip
      shop/sh.helm.release.v1.web.v3: skip not-selected

  - name: nothing goes while it is unknown whether Helm is at work
    unreadable: [unsettled]
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: deployed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: hold related-unknown
      shop/sh.helm.release.v1.web.v2: hold deployed

  - name: the distributions' namespaces are left out
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: cattle-system, labels: {owner: helm, name: web, version: '1', status: failed}}}
    expect:
      cattle-system/sh.helm.release.v1.web.v1: skip not-selected

  - name: only the namespaces that are named are touched
    params: {namespaces: [lab]}
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: failed}}}
    expect:
      shop/sh.helm.release.v1.web.v1: skip not-selected

  - name: a pending revision that a later one has overtaken holds nothing, and goes too
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: pending-upgrade}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v15, namespace: shop, labels: {owner: helm, name: web, version: '15', status: deployed}}}
    expect:
      sh.helm.release.v1.web.v1: act
      sh.helm.release.v1.web.v2: act
      sh.helm.release.v1.web.v15: hold deployed

  - name: a pending last revision holds, whatever came before it and whatever a copy says
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: pending-upgrade}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v9, namespace: shop, labels: {owner: helm, name: web, version: '9', status: superseded}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v10, namespace: shop, labels: {owner: helm, name: web, version: '10', status: pending-rollback}}}
      - {<<: *secret, metadata: {name: backup, namespace: shop, labels: {owner: helm, name: web, version: '20', status: deployed}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.db.v1, namespace: shop, labels: {owner: helm, name: db, version: '1', status: pending-install}}}
    expect:
      sh.helm.release.v1.web.v2: hold release-pending
      sh.helm.release.v1.web.v9: hold release-pending
      sh.helm.release.v1.db.v1: hold release-pending

  - name: a deploy tool's mark against deletion holds
    objects:
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v1, namespace: shop, labels: {owner: helm, name: web, version: '1', status: superseded}, annotations: {helm.sh/resource-policy: keep}}}
      - {<<: *secret, metadata: {name: sh.helm.release.v1.web.v2, namespace: shop, labels: {owner: helm, name: web, version: '2', status: deployed}}}
    expect:
      sh.helm.release.v1.web.v1: hold never-delete
