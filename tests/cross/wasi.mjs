// usage: node wasi.mjs PROGRAM ARGUMENT... Runs a WASI program that sees only the current directory.
import { readFileSync } from 'node:fs';
import { WASI } from 'node:wasi';

const args = process.argv.slice(2);
const env = { MODEL_ARRAYS: process.env.MODEL_ARRAYS ?? '300' };
const wasi = new WASI({ version: 'preview1', args, env, preopens: { '.': '.' }, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), { wasi_snapshot_preview1: wasi.wasiImport });
process.exitCode = wasi.start(instance);
