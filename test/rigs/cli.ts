import { cliPath, exec, nodePath } from './child.ts'
import { at } from './files.ts'

export const cli = (args, env = {}) => exec([nodePath(), cliPath(), ...args], { cwd: at(), env })
