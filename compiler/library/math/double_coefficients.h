// Written by coefficients.py. NAME_1 + NAME_2 + ... is NAME in more than working precision.

#define PI (0x1.921fb54442d18p+1)
#define LN2 (0x1.62e42fefa39efp-1)
#define SQRT_HALF (0x1.6a09e667f3bcdp-1)
#define CBRT2 (0x1.428a2f98d728bp+0)
#define CBRT_HALF (0x1.965fea53d6e3dp-1)
#define LOG_SQRT_2PI (0x1.d67f1c864beb5p-1)
#define LN2_1 (0x1.62e42fefa38p-1)
#define LN2_2 (0x1.ef35793c7673p-45)
#define LOG10_2_1 (0x1.34413509f78p-2)
#define LOG10_2_2 (0x1.fef311f12b358p-46)
#define LN10_1 (0x1.26bb1bbb55516p+1)
#define LN10_2 (-0x1.f48ad494ea3e9p-53)
#define LOG2_E_1 (0x1.71547652b82fep+0)
#define LOG2_E_2 (0x1.777d0ffda0d24p-56)
#define LOG10_E_1 (0x1.bcb7b1526e50ep-2)
#define LOG10_E_2 (0x1.95355baaafad3p-57)
#define INVERSE_PI_1 (0x1.45f306dc9c883p-2)
#define INVERSE_PI_2 (-0x1.6b01ec5417056p-56)
#define HALF_PI_1 (0x1.921fb54442d18p+0)
#define HALF_PI_2 (0x1.1a62633145c07p-54)
#define HALF_PI_3 (-0x1.f1976b7ed8fbcp-110)
#define TWO_THIRDS_1 (0x1.5555555555555p-1)
#define TWO_THIRDS_2 (0x1.5555555555555p-55)

// Terms of pi/2 whose products with a quotient are exact, but for the last.
static constant double HALF_PI_TERMS[] = {
    0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104,
};

// The bits of 1 / (2 pi), with two words before the point.
static constant uint TURNS_PER_RADIAN[] = {
    0x00000000, 0x00000000, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea,
    0xf7aef158, 0x6dc91b8e, 0x909374b8, 0x01924bba, 0x82746487, 0x3f877ac7, 0x2c4a69cf, 0xba208d7d, 0x4baed121,
    0x3a671c09, 0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e, 0xc7fe25ff, 0xf7816603, 0xfbcbc462,
    0xd6829b47, 0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b, 0x5d49eeb1, 0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba,
    0x9afed7ec, 0x47e35742, 0x1580cc11, 0xbf1edaea,
};

// exp(r) = 1 + r P(r), to within 2^-57.8.
static constant double EXP[] = {
    0x1p+0, 0x1.000000000000bp-1, 0x1.5555555555514p-3, 0x1.555555555026dp-5, 0x1.111111112179dp-7,
    0x1.6c16c1853dac4p-10, 0x1.a01a014b3f56ep-13, 0x1.a019978a4edaep-16, 0x1.71dedd69b455p-19, 0x1.28af828f30143p-22,
    0x1.adef79faeb1cep-26,
};

// exp2(r) = 1 + r P(r), to within 2^-57.4.
static constant double EXP2[] = {
    0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d704a127p-5, 0x1.3b2ab6fba01b2p-7, 0x1.5d87fe78a000dp-10,
    0x1.4309130ebe987p-13, 0x1.ffcbfc5e6bfabp-17, 0x1.62bfc7d7dd0a8p-20, 0x1.b5253544c2ad1p-24, 0x1.e61af3c7334e9p-28,
    0x1.e9559a38ee5ccp-32,
};

// expm1(r) = r + r^2 P(r), to within 2^-61.5.
static constant double EXPM1[] = {
    0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5, 0x1.111111110f64ap-7, 0x1.6c16c16c1ab06p-10,
    0x1.a01a01b00aeecp-13, 0x1.a01a018e0ea2ep-16, 0x1.71ddf7f6453ffp-19, 0x1.27e5132f4e31cp-22, 0x1.af5f61b3b9c82p-26,
    0x1.1f1a5ef1c71c1p-29,
};

// sinh(x) = x + x^3 P(x^2), to within 2^-61.5.
static constant double SINH[] = {
    0x1.5555555555556p-3, 0x1.111111111103fp-7, 0x1.a01a01a031b1fp-13, 0x1.71de3a40377dcp-19, 0x1.ae646b66196b2p-26,
    0x1.6118d5fb0c259p-33, 0x1.b53188506b399p-41,
};

// 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), to within 2^-66.3.
static constant double ATANH_TAIL[] = {
    0x1.9999999999b3p-2, 0x1.2492492457d7bp-2, 0x1.c71c722d62837p-3, 0x1.745ce9e4fa11dp-3, 0x1.3b1eebb5e1e0ep-3,
    0x1.0f7ff21bf8068p-3, 0x1.0e4257878d824p-3,
};

// 2 atanh(s) = 2 s + s^3 P(s^2), to within 2^-59.5.
static constant double ATANH[] = {
    0x1.5555555555592p-1, 0x1.999999997ff2bp-2, 0x1.24924941dffb9p-2, 0x1.c71c52158770fp-3, 0x1.74663cab8bd9fp-3,
    0x1.39a1ef783a322p-3, 0x1.2f03773f0973ap-3,
};

// cbrt(m) = P(m), to within 2^-30.8.
static constant double CBRT[] = {
    0x1.66ae4b599400fp-2, 0x1.94154d6f5a913p+0, -0x1.418c95d5c5099p+1, 0x1.cf4fc77cee8cfp+1, -0x1.f00d23758ec1ap+1,
    0x1.7bfd80aa9d568p+1, -0x1.941fdbb15232cp+0, 0x1.1b53eee908d6fp-1, -0x1.d7210dc2b8312p-4, 0x1.5ffb8d1849f2fp-7,
};

// sin(r) = r + r^3 P(r^2), to within 2^-57.9.
static constant double SIN[] = {
    -0x1.5555555555548p-3, 0x1.111111110f74cp-7, -0x1.a01a019beebd3p-13, 0x1.71de355b4e898p-19, -0x1.ae5e51142f303p-26,
    0x1.5d8d1fbeadc7ap-33,
};

// cos(r) = 1 + r^2 P(r^2), to within 2^-53.8.
static constant double COS[] = {
    -0x1.fffffffffff95p-2, 0x1.555555554ef93p-5, -0x1.6c16c163f911dp-10, 0x1.a019f80d47ebdp-16, -0x1.27df3feb7ef01p-22,
    0x1.1b89cd0a91966p-29,
};

// asin(x) = x + x^3 P(x^2), to within 2^-55.9.
static constant double ASIN[] = {
    0x1.555555555539p-3, 0x1.333333336e806p-4, 0x1.6db6db427adc5p-5, 0x1.f1c72c38c5051p-6, 0x1.6e89f445aae9p-6,
    0x1.1c6be14e152eep-6, 0x1.c6fdc8b1d17f8p-7, 0x1.8ec2cdc8031dcp-7, 0x1.abd0f4f89f4a8p-8, 0x1.3ff3921a5780ap-6,
    -0x1.09d17310e0386p-6, 0x1.056cd7964fa59p-5,
};

// atan(x) = x + x^3 P(x^2), to within 2^-55.0.
static constant double ATAN[] = {
    -0x1.555555555544bp-2, 0x1.999999998404p-3, -0x1.2492491fa00fbp-3, 0x1.c71c709dc483bp-4, -0x1.745d022ca19b1p-4,
    0x1.3b12b2c201f86p-4, -0x1.11089c0e6d50ep-4, 0x1.e1780e62fe2ap-5, -0x1.ad329ba4b81aap-5, 0x1.7ee3a4d0d3e1dp-5,
    -0x1.4f447b849dbdp-5, 0x1.1714d49c0be5dp-5, -0x1.a7242ba444e3cp-6, 0x1.1629ef971b89cp-6, -0x1.2cf43ba8cec52p-7,
    0x1.f966662734961p-9, -0x1.3125e48963815p-10, 0x1.d3b3d18d33229p-13, -0x1.53e03ce680edbp-16,
};

// erf(x) = 1 - (1 + x P(x))^-8, to within 2^-53.7.
static constant double ERF[] = {
    0x1.20dd750429b6dp-3, 0x1.6eb167b830256p-4, 0x1.9209b30f6cb21p-6, 0x1.bd065acdbca5cp-9, 0x1.4d2ccc956b36cp-10,
    0x1.6881567366a6p-12, -0x1.e37650eabcd7fp-16, 0x1.12ac65031f8afp-16, 0x1.ba44695b8ae9p-18, -0x1.c06c478577b2p-19,
    0x1.4ffbe45b71382p-21, 0x1.79cf608c9157dp-22, -0x1.523c339168a53p-22, 0x1.26473d4fe9bdap-23, -0x1.57cb4b1001d2p-25,
    0x1.1c379c38d2e4ep-27, -0x1.3ea571e295bf2p-30, 0x1.8e01199b80bcp-34, 0x1.aae7e860941d9p-41, -0x1.1e174267ac141p-40,
    0x1.c78796db36b52p-44, -0x1.02788e900981bp-48,
};

// erfc(x) = exp(-x^2) P(t) / (x + 3), t = (x - 3) / (x + 3), to within 2^-53.0.
static constant double ERFC[] = {
    0x1.12f21ddd9f5e2p+0, -0x1.c44c471baa36ap-1, 0x1.2e326945de23ep-1, -0x1.3deb21415e68ep-2, 0x1.e995f11b2108ap-4,
    -0x1.b78993d584a35p-6, -0x1.3dd3e73df2376p-10, 0x1.8dae39a1e1494p-9, -0x1.1f78dde1f3ba3p-11, -0x1.2238dd320dcfap-12,
    0x1.c324a1be66c78p-14, 0x1.fdf5b7e2b64dcp-16, -0x1.25131945e1cbap-16, -0x1.3e449cc3c4613p-18, 0x1.72a572d367003p-19,
    0x1.089c6a552e84p-20, -0x1.b1912699c302cp-22, -0x1.d202a233e518dp-23, 0x1.7d5bf7a797ba6p-25, 0x1.4709af9222c95p-25,
    -0x1.03fb587122dc9p-29, -0x1.c6f2fa6b14799p-29,
};

// 1 / gamma(1 + f) = 1 + f P(f), to within 2^-54.9.
static constant double RECIPROCAL_GAMMA[] = {
    0x1.2788cfc6fb619p-1, -0x1.4fcf4026afa2bp-1, -0x1.5815e8fa2701dp-5, 0x1.5512320b43986p-3, -0x1.59af103c35866p-5,
    -0x1.3b4af2837c737p-7, 0x1.d919c529310e1p-8, -0x1.3171136983c3bp-10, -0x1.c364ffff6674cp-13, 0x1.0c8aa7fadec98p-13,
    -0x1.51ce5cf6bc9c6p-16, -0x1.50283bc3d6d0ap-20, 0x1.3028673f39c72p-20, -0x1.af667647d9a88p-23,
    0x1.75d482bd0b34ep-28,
};

// gamma(x) = sqrt(2 pi / x) (x / e)^x exp(P(1 / x^2) / x), to within 2^-58.6.
static constant double STIRLING[] = {
    0x1.555555555553fp-4, -0x1.6c16c16a1e516p-9, 0x1.a019e8acb3bf9p-11, -0x1.37f32faa5b89ep-11, 0x1.a6e25e5b18d3p-11,
};
