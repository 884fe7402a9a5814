import { fs } from '../node.js'

/** What the machine shows of being a container. */
export interface ContainerSigns {
  markerFile: boolean
  kubernetes: boolean
  cgroup: string
  mountinfo: string
}

export function looksLikeContainer({ markerFile, kubernetes, cgroup, mountinfo }: ContainerSigns): boolean {
  // A Docker host lists its containers' mounts too, so only the topmost mount at / counts.
  const rootMount = mountinfo.split('\n').findLast((line) => line.split(' ')[4] === '/')
  // Its source directory and its options tell; its device, which the admin named, does not.
  const fields = rootMount?.split(' ') ?? []
  const runtime = /\b(docker|kubepods|containerd|containers|libpod|crio|lx[cd])\b/
  return markerFile || kubernetes || runtime.test(`${cgroup} ${fields[3]} ${fields.at(-1)}`)
}

/** A file that describes the machine. Where it is missing or hidden, it says nothing. */
export function readSystemFile(path: string, encoding: BufferEncoding = 'utf8'): string {
  try {
    return fs.readFileSync(path, encoding)
  } catch {
    return ''
  }
}

/**
 * Whether this process seems to run in a container, going by the Docker and Podman marker files, the Kubernetes
 * variable, pid 1's cgroup and the root mount. A policy consults it only under `container: 'auto'`.
 */
export function isContainer(): boolean {
  return looksLikeContainer({
    markerFile: fs.existsSync('/.dockerenv') || fs.existsSync('/run/.containerenv'),
    kubernetes: Boolean(process.env.KUBERNETES_SERVICE_HOST),
    cgroup: readSystemFile('/proc/1/cgroup'),
    mountinfo: readSystemFile('/proc/self/mountinfo'),
  })
}
