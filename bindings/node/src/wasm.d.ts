// The build puts the module here, deflated and in base64.
declare module "typestamp-wasm" {
  const base64: string;
  export default base64;
}
