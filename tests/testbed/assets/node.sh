# Usage: node RUNTIME KUBELET
# The first process of the node's namespaces. It runs containerd and the kubelet with the files of the
# current folder, until one of them ends or standard input closes.
set -euo pipefail
runtime=$1 kubelet=$2
PATH=$runtime/bin:$runtime/usr/bin:$runtime/usr/sbin:$PATH

# Both programs write to fixed paths in these folders.
mount --no-mtab --types tmpfs node /run
mount --types tmpfs node /var/lib
mount --types tmpfs node /var/log
# The kubelet needs this. `unshare` has already cut the ties to the host's mounts.
mount --make-rshared /

# No namespace covers these settings, so the kubelet is shown files with the values that it wants.
pretend() {
  local file
  file=$(mktemp --tmpdir=/run)
  echo "$2" > "$file"
  mount --bind "$file" "/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000

busybox ip link set lo up
for address in "$NODE_ADDRESS" "$SERVICE_ADDRESS"; do
  busybox ip address add "$address/32" dev lo
done
echo "The node's network is up."

# All processes end with this one, but the containers' cgroups would stay on the host.
remove_containers() {
  set +e
  kill -s KILL $(jobs -p)
  local runc=(runc --root /run/containerd/runc/k8s.io)
  for container in $("${runc[@]}" list --quiet); do
    "${runc[@]}" delete --force "$container"
  done
}
trap remove_containers EXIT

cat <&0 > /dev/null &
containerd --config containerd.toml --log-level warn &
# This waits for the socket. Without it the kubelet would exit.
ctr --address containerd.sock --connect-timeout 2m version
"$kubelet" --config kubelet.json --kubeconfig "$KUBECONFIG" --hostname-override "$NODE_NAME" --node-ip "$NODE_ADDRESS" &
wait -n
