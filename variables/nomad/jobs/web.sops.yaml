api_key: ENC[AES256_GCM,data:bNFndEDoXiGunKuGfLVJeRqg,iv:jKB9Ty/nSx47Ix92yw7qop9Cq16Ja+LoACQhvHOTrYE=,tag:5+eBqasD+woY+D4bOyXZ3Q==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBTdW83QnE0RGo3N1RKaTYx
        QnA3aTJRL3ZRVE9VcytqRUlaRUk1WlZuNVVzCisyY2JIZVltcHZlak84aU0rb2xS
        TEk2WWRkYWxaS0FZbVQ0N0RyU0t0TVUKLS0tIENjT2t1NFowUnVNV2FkWnZIOWEw
        aEdBVzY1ZXNTMk8yNSt2dzRtb21ZTjAKDpY/bu2iQdICH1u3E3dX2ZlaDcBvx26a
        qUsTS6qsw0P6GfSxlSPO3M/eAANj/iepgRFXB6+xD5K1XTb2aRUBjg==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1w4lhjxl4sc3kjr76l3pfyymazacaf8x5t5jh7aum3vzclsuu4fusksyyef
  lastmodified: "2026-12-25T06:27:04Z"
  mac: ENC[AES256_GCM,data:w0FoJEQ1tUGOQk71Uz/tBOSz3Z1yEiF9R8c7kbxZAZ7FWlCXaFVm4ARCjjoS5V3ZbpCxjABtW6MVGf6BENLubPMvMY1rT+HyqWDquIrRPoHDKRsaw9IsTTgrolNTHxm1HDV3d6YNGP2sitsfAjTI/ajN9WRUYtJTt85TStAz6sY=,iv:KHDO8ll+UlNW6OA9tKEGJ416rUqPy+f0wIbUN5U47FI=,tag:yRUSVoEqoBW3x9UrkN6afA==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.9.0
