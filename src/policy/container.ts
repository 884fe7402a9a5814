import { type ContainerSigns, containerSigns } from '../sys/machine.js'

export function looksLikeContainer({ markerFile, kubernetes, cgroup, mountinfo }: ContainerSigns): boolean {
  // A Docker host lists its containers' mounts too, so only the topmost mount at / counts.
  const rootMount = mountinfo.split('\n').findLast((line) => line.split(' ')[4] === '/')
  // Its source directory and its options tell; its device, which the admin named, does not.
  const fields = rootMount?.split(' ') ?? []
  const runtime = /\b(docker|kubepods|containerd|containers|libpod|crio|lx[cd])\b/
  return markerFile || kubernetes || runtime.test(`${cgroup} ${fields[3]} ${fields.at(-1)}`)
}

/**
 * Whether this process seems to run in a container, going by the Docker and Podman marker files, the Kubernetes
 * variable, pid 1's cgroup and the root mount. A policy consults it only under `container: 'auto'`.
 */
export const isContainer = (): boolean => looksLikeContainer(containerSigns())
