//! Functions about Kubernetes objects, written in CEL. A job's own variable of the same name wins.

/// Signatures and bodies, as a job would write them under `variables`.
pub const PRELUDE: &[(&str, &str)] = &[
    ("label(o, key)", "o.metadata.?labels[key].orValue('')"),
    ("annotation(o, key)", "o.metadata.?annotations[key].orValue('')"),
    ("created(o)", "timestamp(o.metadata.creationTimestamp)"),
    ("condition(o, name)", "o.?status.conditions.orValue([]).filter(c, c.type == name).first()"),
    ("isTrue(o, name)", "o.?status.conditions.orValue([]).exists(c, c.type == name && c.status == 'True')"),
    ("hasTaint(node, key)", "node.?spec.taints.orValue([]).exists(taint, taint.key == key)"),
    ("hasLabels(o, wanted)", "wanted.all(key, o.metadata.?labels[key] == optional.of(string(wanted[key])))"),
    (
        "matchesSelector(o, selector)",
        "hasLabels(o, selector.?matchLabels.orValue({}))
         && selector.?matchExpressions.orValue([]).all(e, cel.bind(value, o.metadata.?labels[e.key], {
              'Exists': value.hasValue(),
              'DoesNotExist': !value.hasValue(),
              'In': value.hasValue() && value.value() in e.?values.orValue([]),
              'NotIn': !value.hasValue() || !(value.value() in e.?values.orValue([]))
            }[e.operator]))",
    ),
    ("podFinished(pod)", "pod.?status.phase.orValue('') in ['Succeeded', 'Failed']"),
    (
        "claimNames(pod)",
        "pod.spec.?volumes.orValue([])
           .filter(v, has(v.persistentVolumeClaim) || has(v.ephemeral))
           .map(v, has(v.ephemeral) ? pod.metadata.name + '-' + v.name : v.persistentVolumeClaim.claimName)",
    ),
];
